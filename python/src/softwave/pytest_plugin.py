"""pytest loads this by itself. It gives the fixture `softwave_gpu`, and changes nothing else unless one of its options is given."""

from __future__ import annotations

import importlib.util
import os
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from . import GPU, Error, Finding, collect_findings, current, use
from ._kernel import tally
from ._poison import poisoning_empty_arrays
from ._results import describe


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("softwave", "AMD GPUs in software")
    group.addoption("--softwave-gpu", action="append", metavar="GPU,...", help="run each test on each of these virtual GPUs, such as gfx942,gfx1201")
    group.addoption("--softwave-check", action="store_true", help="fail a test whose kernels overrun, race or use uninitialized values")


@pytest.fixture
def softwave_gpu() -> GPU:
    """The virtual GPU that the test is run on."""
    return current()


def pytest_configure(config: pytest.Config) -> None:
    lists, check = config.getoption("softwave_gpu"), config.getoption("softwave_check")
    if not lists and not check:
        return
    names = list(dict.fromkeys(name.strip() for text in lists or () for name in text.split(",") if name.strip()))
    if lists and not names:
        raise pytest.UsageError("--softwave-gpu names no GPU; give some, such as gfx942,gfx1201")
    if os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y"):
        raise pytest.UsageError("under TRITON_INTERPRET, Triton's kernels would not reach softwave; unset it")
    undo = ExitStack()
    config.add_cleanup(undo.close)
    environment = undo.enter_context(pytest.MonkeyPatch.context())
    if check:  # the variable also reaches the GPUs that a test opens, and the processes that it starts
        environment.setenv("SOFTWAVE_CHECK", "1")
        config.pluginmanager.register(_Checker(undo.enter_context(collect_findings())))
    if names:
        environment.setenv("SOFTWAVE_GPU", names[0])
        config.pluginmanager.register(_Targets(names))
    try:
        for name in names:
            with use(name):
                pass
    except Error as why:
        raise pytest.UsageError(f"--softwave-gpu: {why}") from None
    if importlib.util.find_spec("triton"):
        _activate_triton(config)


def _activate_triton(config: pytest.Config) -> None:
    try:
        from .triton import activate

        activate()
    except (Error, ImportError) as why:  # the tests may not use it
        config.issue_config_time_warning(pytest.PytestConfigWarning(f"Triton's kernels will not run on softwave: {why}"), 2)


class _Targets:
    """Runs each test on each GPU."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize("_softwave_target", self.names, indirect=True, scope="session")

    @pytest.fixture(scope="session", autouse=True)
    def _softwave_target(self, request: pytest.FixtureRequest) -> Iterator[None]:
        name = getattr(request, "param", self.names[0])
        with pytest.MonkeyPatch.context() as environment, use(name):
            environment.setenv("SOFTWAVE_GPU", name)
            yield

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if len(self.names) > 1 and not hasattr(item, "callspec"):
            item.warn(pytest.PytestWarning(f"pytest cannot repeat {item.name}, so it runs only on {self.names[0]}; give one GPU at a time"))


class _Checker:
    """Fails the step of a test, or the import of a file, that caused a finding. The step first runs to its end, and so shows all of them."""

    def __init__(self, found: list[Finding]) -> None:
        self.found = found
        self.launches: Counter[str] = Counter()

    def _take(self) -> str:
        text = describe(self.found)
        self.found.clear()
        return text

    def _count(self, report: Any) -> None:
        """The counts travel in reports, which reach the main process under pytest-xdist."""
        report.softwave_launches = dict(tally)
        tally.update(dict.fromkeys(tally, 0))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, None]:
        with poisoning_empty_arrays():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        text = self._take()
        if text and (call.excinfo is None or call.excinfo.errisinstance(pytest.skip.Exception)):
            call.excinfo, text = pytest.CallInfo.from_call(lambda: pytest.fail(text, pytrace=False), call.when).excinfo, ""
        report = (yield).get_result()
        self._count(report)
        if text:
            report.sections.append(("softwave's findings", text))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        with poisoning_empty_arrays():
            report = (yield).get_result()
        self.launches.update(tally)
        tally.update(dict.fromkeys(tally, 0))
        if text := self._take():
            report.outcome, report.longrepr = "failed", f"{report.longrepr}\n{text}" if report.failed else text

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.launches.update(getattr(report, "softwave_launches", {}))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.found and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.found:
            terminalreporter.write_line(f"These findings came after the last test:\n{describe(self.found)}", red=True)
        checked, unchecked = self.launches["checked"], self.launches["unchecked"]
        line = f"softwave: {checked} {'launch was' if checked == 1 else 'launches were'} checked" + (f", and {unchecked} not" if unchecked else "")
        terminalreporter.write_line(line, yellow=unchecked > 0 or checked == 0)
