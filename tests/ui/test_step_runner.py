"""Steps that are spread over iterations of the event loop."""

from PySide6.QtCore import QObject

from castclaw_gui.ui.step_runner import StepRunner
from tests.desktop import wait_until


def test_new_steps_replace_the_remaining_ones(qapp):
    parent, log = QObject(), []
    runner = StepRunner(parent)

    def iter_first_steps():
        log.append("first")
        runner.start_steps(map(log.append, ("second", "third")))
        yield
        log.append("replaced")

    runner.start_steps(iter_first_steps())
    assert runner.is_busy and log == []
    wait_until(lambda: not runner.is_busy)
    assert log == ["first", "second", "third"]


def test_cancelled_steps_do_not_run_and_other_runners_finish(qapp):
    parent, log = QObject(), []
    runners = {name: StepRunner(parent) for name in "abc"}
    for name, runner in runners.items():
        runner.start_steps(map(log.append, name * 2))
    runners["b"].cancel_steps()
    wait_until(lambda: not any(runner.is_busy for runner in runners.values()))
    assert sorted(log) == ["a", "a", "c", "c"]
