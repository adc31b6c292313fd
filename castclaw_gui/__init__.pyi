from castclaw_gui.api.errors import InvalidInputError as InvalidInputError
from castclaw_gui.api.project import AnswerRequiredError as AnswerRequiredError
from castclaw_gui.api.project import Project as Project
from castclaw_gui.api.project import RunResult as RunResult
from castclaw_gui.api.runs import backtest as backtest
from castclaw_gui.api.runs import forecast as forecast

__version__: str
