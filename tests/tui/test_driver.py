import signal
from unittest import mock

from calibtui._tui.textual_fixes import Driver


async def test_a_continue_signal_restarts_the_terminal_only_after_a_suspension():
    with mock.patch.object(signal, "signal") as handlers, mock.patch("sys.__stdin__"):
        driver = Driver(mock.Mock())
    on_continue = dict(call.args for call in handlers.call_args_list)[signal.SIGCONT]
    with mock.patch.object(driver, "start_application_mode") as start:
        on_continue()
        assert not start.called
        driver._must_signal_resume = True
        on_continue()
        assert start.called
