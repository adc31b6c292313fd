from castclaw_gui.domain.exchange import LLMExchange
from castclaw_gui.domain.recipe import Correction
from castclaw_gui.llm.prompts import render_prompt
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.report.exports import render_report
from tests.analyst import Analyst
from tests.synthetic import generate_series


def test_other_projects_are_withheld_from_a_project_of_format_1(tmp_path):
    path, source = tmp_path / "own.castclaw", 'the "merger".castclaw'
    analyst = Analyst(tmp_path, path)
    analyst.start_run(generate_series(), budget=0)
    analyst.session.close()
    payloads = [
        ev.LibraryItemRetrieved(
            title="Past run", text=f"{source}, on data to 1999-03-04: Keep.", source=source
        ),
        ev.LibraryItemRetrieved(
            title="Approved skill",
            text=f"Skill 1, from {source}: bias correction. " + "It gained 7,654 units. " * 500,
            source="skill 1",
            rule=Correction(pattern="level"),
        ),
        ev.LibraryItemRetrieved(title="Note", text="The gate is blue.", source="site.md"),
    ]
    passages = [payload.text for payload in payloads]
    prompt = render_prompt("hypotheses", target="load", profile="", passages=passages, periods=[])
    exchange = LLMExchange(model="small", digest="abc", prompt=prompt, reply="{}")
    record = Record(path)
    for payload in (
        *payloads,
        ev.AdviceReceived(title="Proposed hypotheses", exchanges=(exchange,)),
    ):
        record.add_event(payload)
    record.save()
    hashes = [event.hash for event in record.state.events]
    record.close()

    record = Record(path)
    assert [event.hash for event in record.state.events] == hashes
    prompt = record.state.find_last_event(ev.AdviceReceived).payload.exchanges[0].prompt
    for text in (prompt, render_report("json", record.state).decode()):
        assert "The gate is blue" in text and "Skill 1: bias correction" in text
        assert [secret for secret in ("merger", "1999-03-04", "7,654") if secret in text] == []
    record.close()
