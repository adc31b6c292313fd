"""Drives a session with commands instead of messages."""

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.session.session import Session
from tests.synthetic import write_csv


class Analyst:
    def __init__(self, directory, project=None, compute=None):
        self.directory = directory
        self.session = Session(Record(project), LanguageModel("off"), compute)

    def build_request(self, table, *commands, **settings):
        """Return a request that by default checks only the supplied `plan`, which needs no
        training.
        """
        defaults = {"target": "load", "horizon": 24, "prior_column": "plan", "models": ("prior",)}
        file = Attachment(write_csv(table, self.directory / "series.csv"), "data")
        return Request([file], commands=[TaskCommand(**defaults | settings), *commands])

    def start_run(self, table, *commands, **settings):
        return self.send_request(self.build_request(table, *commands, **settings))

    def send_request(self, request):
        self.events = list(self.session.handle_request(request))
        return self.state

    def send_commands(self, *commands):
        return self.send_request(Request(commands=commands))

    def answer_question(self, label_text):
        question = self.state.questions[-1]
        labels = [choice.label for choice in question.payload.question.choices]
        index = next(i for i, label in enumerate(labels) if label_text in label)
        return self.send_request(Request(answer=(question.id, index)))

    @property
    def state(self):
        return self.session.record.state

    @property
    def numbers(self):
        return self.state.load_forecast_arrays(self.state.active)

    @property
    def outcome(self):
        return self.state.stop_event.payload.decision, self.state.stop_event.payload.stop

    def list_payloads(self, kind):
        return [event.payload for event in self.state.list_events(kind)]

    def get_finding(self, check):
        return [
            payload for payload in self.list_payloads(ev.CheckCompleted) if payload.check == check
        ][-1]
