import pytest

from castclaw_gui.project.event_store import EventStore
from tests.benchmarks.kills import COMMANDS, Trials, write_inputs


@pytest.mark.slow
def test_a_killed_run_update_or_export_loses_nothing_and_resumes_to_the_same_numbers(tmp_path):
    trials = Trials(tmp_path)
    assert {trials.kill_command(number)[0] for number in range(6)} == {"run", "update", "export"}


@pytest.mark.slow
def test_an_update_interrupted_before_its_checks_keeps_its_recipe(castclaw, tmp_path, monkeypatch):
    write_inputs(tmp_path)
    castclaw(*COMMANDS["run"].split())
    saves, append = [], EventStore.append_events
    with monkeypatch.context() as patch:
        patch.setattr(
            EventStore,
            "append_events",
            lambda *a: append(*a) or saves.append(a[0].path.read_bytes()),
        )
        assert "carried over" in castclaw(*COMMANDS["update"].split()).out
    for number, content in enumerate(saves[:4]):
        (tmp_path / "cut.castclaw").write_bytes(content)
        castclaw("say", "cut.castclaw", "--llm", "off", "--out", f"{number}.csv")
        assert (tmp_path / f"{number}.csv").read_text() == (tmp_path / "f.csv").read_text()
