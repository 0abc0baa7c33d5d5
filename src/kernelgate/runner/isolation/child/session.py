"""Reports anything but a case's outcome that would make plain pytest exit with an error."""

from collections.abc import Callable
from typing import Any

import pytest

from kernelgate.case import Wrapper
from kernelgate.runner.isolation import messages
from kernelgate.runner.isolation.child.channel import Channel
from kernelgate.runner.isolation.diagnosis import describe, device_fault, is_failing_exit

#: The value of `Session.shouldstop` once a case has failed.
CASE_FAILED = "a case failed"


class SessionPlugin:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._failed_reports = 0

    def fail(self, cause: str) -> None:
        self._channel.send(messages.SessionFailed(cause))

    @property
    def saw_failure(self) -> bool:
        """Whether a case failed. A hook that then stops the session may only be reacting."""
        return bool(self._failed_reports) or self._session.shouldstop == CASE_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Blame an error in a session fixture's teardown on the session, not on the last case."""
        self._session = session
        tear_down: Callable[[Any], None] = session._setupstate.teardown_exact

        def tear_down_session_separately(nextitem: pytest.Item | None) -> None:
            __tracebackhide__ = True
            if nextitem or self._channel.in_fork:
                return tear_down(nextitem)
            try:
                return tear_down(session)  # Everything but the session's own fixtures.
            finally:
                try:
                    tear_down(None)
                except (Exception, pytest.fail.Exception, BaseExceptionGroup) as error:
                    if not device_fault():
                        self.fail(f"a session fixture's teardown failed: {describe(error)}")

        vars(session._setupstate)["teardown_exact"] = tear_down_session_separately

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self) -> Wrapper:
        before = self._session.testsfailed
        result = yield
        self._failed_reports += self._session.testsfailed - before
        return result

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Wrapper:
        result = yield
        reason = self._session.shouldfail or self._session.shouldstop
        if reason and not self.saw_failure:
            self.fail(f"a hook stopped the session: {reason}")
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Wrapper:
        """The cases are in the record already, so they must not decide this exit status too."""
        result = yield
        session.testsfailed = max(0, session.testsfailed - self._failed_reports)
        session.testscollected = max(1, len(session.items))
        return result

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.fail(f"INTERNALERROR: {describe(excinfo.value)}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if is_failing_exit(excinfo.value):
            self.fail(describe(excinfo.value))
