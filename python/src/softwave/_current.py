"""The GPU on which Triton's kernels run."""

from __future__ import annotations

from ._gpu import GPU, checks_by_default, default_name

_chosen: GPU | None = None
# Triton keeps its compiled kernels by GPU, so a name gives the same one each time.
_named: dict[tuple[str, bool], GPU] = {}


def _open(name: str) -> GPU:
    key = name, checks_by_default()
    return _named.get(key) or _named.setdefault(key, GPU(name))


def current() -> GPU:
    """Gives the GPU that `use` has chosen, or else the one that SOFTWAVE_GPU names, or else a gfx942."""
    return _chosen or _open(default_name())


class use:
    """Makes a GPU the current one, for all threads. In a `with` statement, that lasts until the end of the block."""

    def __init__(self, gpu: GPU | str) -> None:
        global _chosen
        self._gpu = gpu if isinstance(gpu, GPU) else _open(gpu)
        self._before, _chosen = _chosen, self._gpu

    def __enter__(self) -> GPU:
        return self._gpu

    def __exit__(self, *_: object) -> None:
        global _chosen
        _chosen = self._before
