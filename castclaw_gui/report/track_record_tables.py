"""Builds the tables on how the issued forecasts and their overrides did."""

import numpy as np

from castclaw_gui.project.state import State
from castclaw_gui.query.track_record import wording
from castclaw_gui.query.track_record.overrides import list_override_outcomes
from castclaw_gui.query.track_record.scores import (
    AGENT,
    ANALYST,
    MODELS,
    NAIVE,
    TrackRecord,
    compute_track_record,
)
from castclaw_gui.report.document import Column, ReportTable, Section, TextBlock
from castclaw_gui.report.value_format import choose_number_format

MAX_VENDOR_COUNT, MAX_PRINTED_COUNT = 4, 28
STAGE_NAMES = {
    ANALYST: "As issued",
    AGENT: "Before overrides",
    MODELS: "Our models",
    NAIVE: "Naive",
}


def build_track_record_table(record: TrackRecord, is_brief: bool = False) -> ReportTable:
    """Return each issued forecast's error beside its rivals', latest first.

    With `is_brief`, the only rivals are the supplied forecasts or, with none, the naive one.
    """
    vendors = [name for name in record.errors if name.kind == "vendor"]
    has_overrides = any(
        f.mae.get(AGENT, f.mae[ANALYST]) != f.mae[ANALYST] for f in record.forecasts
    )
    stages = [NAIVE] * (not vendors) if is_brief else [MODELS, NAIVE]
    names = [
        n for n in (ANALYST, *[AGENT] * has_overrides, *vendors, *stages) if n in record.errors
    ]
    pattern = choose_number_format(np.array([f.mae[ANALYST] for f in record.forecasts]))
    columns = (
        Column("Forecast from", "name"),
        *(
            Column(
                STAGE_NAMES.get(n, n.name), "number", pattern, n not in vendors[MAX_VENDOR_COUNT:]
            )
            for n in names
        ),
        Column("Within the range", "number", ".0%"),
    )
    rows = [(f.label, *map(f.mae.get, names), f.coverage) for f in reversed(record.forecasts)]
    note = (
        "The average miss"
        + " of the total" * bool(record.dataset.parts)
        + f" in {record.unit}" * bool(record.unit)
        + " against what happened; lower is better."
    )
    return ReportTable(
        "Issued forecasts", columns, rows, "derived analysis", note, slice(MAX_PRINTED_COUNT)
    )


def build_track_record_section(state: State) -> Section:
    """Return the section on the issued forecasts that have an actual, and on their overrides."""
    if (record := compute_track_record(state)) is None:
        return Section.from_blocks("Track record")
    outcomes = [o for o in reversed(list_override_outcomes(state, record)) if o.value_count]
    sentences = wording.describe_track_record(record), wording.describe_vendor_lead(record)
    columns = (
        Column("Forecast from", "name"),
        Column("Override"),
        *(Column(name, "number") for name in ("Error without", "Error with")),
    )
    rows = [
        (o.forecast.label, o.override.describe(), o.error_before, o.error_after) for o in outcomes
    ]
    note = wording.describe_overrides(record, outcomes)
    return Section.from_blocks(
        "Track record",
        TextBlock("All issued forecasts", " ".join(sentences).strip(), "derived analysis"),
        build_track_record_table(record),
        ReportTable(
            "Overrides scored", columns, rows, "derived analysis", note, slice(MAX_PRINTED_COUNT)
        ),
    )
