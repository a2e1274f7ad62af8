"""Where the findings of a launch go."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ._results import Finding, FindingsError

# The stack is the process's and not a thread's, so that a test gets the findings of the threads that it starts.
_collectors: list[list[Finding]] = []
os.register_at_fork(after_in_child=_collectors.clear)  # the parent would never see what a child added


@contextmanager
def collect_findings() -> Iterator[list[Finding]]:
    """Gives a list that takes the findings of all launches within the block. Those then raise no error, and fail no test."""
    found: list[Finding] = []
    _collectors.append(found)
    try:
        yield found
    finally:
        _collectors[:] = [other for other in _collectors if other is not found]


def collected(findings: Sequence[Finding]) -> bool:
    """Gives findings to the innermost collector, and says whether there is one."""
    for found in _collectors[-1:]:
        found.extend(findings)
        return True
    return False


def deliver(findings: Sequence[Finding]) -> None:
    __tracebackhide__ = True
    if findings and not collected(findings):
        raise FindingsError(findings)
