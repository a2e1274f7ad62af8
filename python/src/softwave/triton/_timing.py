"""Times for Triton's autotuner, and the part of `torch.cuda` that `triton.testing.do_bench` uses."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from .. import Error, current


class _Tuning(threading.local):
    measures = False


tuning = _Tuning()


def modelled_milliseconds(launch: Callable[[], Any], *, quantiles: Sequence[float] | None = None, **_: Any) -> float | list[float]:
    """Gives the time that the card would take. One run is enough, and the autotuner's choice does not depend on the host."""
    gpu = current()
    before, measured, tuning.measures = gpu.modelled_seconds, tuning.measures, True
    try:
        launch()
    finally:
        tuning.measures = measured
    milliseconds = (gpu.modelled_seconds - before) * 1e3
    return milliseconds if quantiles is None else [milliseconds] * len(quantiles)


def synchronize(device: object = None) -> None:
    """Each launch has ended by the time that it returns."""


class Event:
    """It reads the host's clock, or the modelled one if the GPU has that."""

    def __init__(self, enable_timing: bool = False) -> None:
        self._seconds: float | None = None

    def record(self, stream: object = None) -> None:
        gpu = current()
        self._seconds = gpu.modelled_seconds if gpu.model_clock else time.perf_counter()

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end: Event) -> float:
        if self._seconds is None or end._seconds is None:
            raise Error("an event has not been recorded")
        if self._seconds == end._seconds:
            raise Error("no kernel ran between the events, so the modelled clock has not moved; time other work by the host's clock")
        return (end._seconds - self._seconds) * 1e3
