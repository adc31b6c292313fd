"""The synthetic samples, and the request that the demonstration makes of each."""

from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment
from castclaw_gui.session.request import Request
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.paths import RESOURCE_DIRECTORY

SAMPLE_PATH = RESOURCE_DIRECTORY / "synthetic-load.csv"
SALES_SAMPLE_PATH = RESOURCE_DIRECTORY / "synthetic-sales.csv"
SAMPLE_REQUEST = Request(
    files=(Attachment(SAMPLE_PATH, "data"),),
    message="Forecast load_mw for the next 48 hours. It can never be above 1,450.",
    commands=(TaskCommand(prior_column="planner_forecast"),),
)
SALES_SAMPLE_REQUEST = Request(
    files=(Attachment(SALES_SAMPLE_PATH, "data", ReadOptions(by=("region", "product"))),),
    message="Forecast units for the next 12 months.",
    # Chronos-2 would make the run several times as long.
    commands=(TaskCommand(reference="budget", models=("pooled", "theta", "ets")),),
)


def get_sample_request(name: str) -> Request:
    """Return the request of the sample `name`, which is "load" or "sales"."""
    requests = {"load": SAMPLE_REQUEST, "sales": SALES_SAMPLE_REQUEST}
    if name not in requests:
        raise InvalidInputError(f"The sample {name!r} is unknown; choose {' or '.join(requests)}.")
    return requests[name]
