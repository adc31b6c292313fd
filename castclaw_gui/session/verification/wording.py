"""Words the result of a verification."""

from collections.abc import Iterator

from castclaw_gui.domain.formatting import format_count
from castclaw_gui.session.verification.reproduction import TOLERANCE, DifferenceReason
from castclaw_gui.session.verification.verifier import Verification

REASON_TEXTS: dict[DifferenceReason | None, str] = {
    "not_installed": "it is not installed",
    "failed": "it could not be run",
    "other_file": "this machine's copy is not the file that the project names",
    "revision": "another revision of it made the outputs",
    "calendar": "the installed holiday calendar is not the one that the run used",
    "environment": "the release, a library or the processor may differ",
    "unrecorded": "the project does not say which libraries and processor ran it",
}


def describe_verification(result: Verification) -> list[str]:
    """Return a sentence for each fault or, with none, for what was checked; then the limits."""
    return [*(result.faults or _describe_checks(result)), *describe_limits(result)]


def _describe_checks(result: Verification) -> Iterator[str]:
    scope = "every other version" if result.unconfirmed_events else "every version"
    yield (
        f"Every hash matches, and {scope} comes out the same from the stored model outputs, to"
        f" within {TOLERANCE:.2%} of its largest value."
    )
    if names := [name for name, c in result.models.items() if c.status == "reproduced"]:
        yield f"Run again, with the same outputs: {', '.join(names)}."


def describe_limits(result: Verification) -> Iterator[str]:
    """Yield a sentence for each event or model that could not be confirmed exactly."""
    if result.skipped_count:
        yield (
            "The models were run for the latest origin and a random sample, which left out"
            f" {format_count(result.skipped_count, 'stored forecast')}; castclaw verify --full runs"
            " them all."
        )
    for event in result.unconfirmed_events:
        yield (
            f"Not confirmed: {event.payload.title} (event {event.id}). It depends on holidays that"
            " the project did not store, and the installed calendar gives other numbers."
        )
    for name, comparison in result.models.items():
        if comparison.status == "approximate":
            yield (
                f"Run again, with outputs as close as another machine allows: {name};"
                f" {REASON_TEXTS[comparison.reason]}."
            )
        elif comparison.status == "unconfirmed":
            yield (
                f"Not confirmed: the outputs of {name}; {REASON_TEXTS[comparison.reason]}."
                f" {comparison.detail}"
            ).strip()
