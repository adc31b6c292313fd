"""Infers from a column's heading its unit, and whether its values add up over time."""

import re

from castclaw_gui.data.aggregation import infer_aggregation
from castclaw_gui.data.cells.headings import classify_heading, split_words
from castclaw_gui.domain.grid import DAY_SECONDS
from castclaw_gui.project.state import State
from castclaw_gui.query.sources.source import Source

_POWER_UNITS = {unit.lower(): unit for unit in ("kW", "MW", "GW", "kWh", "MWh", "GWh", "TWh")}
_CURRENCIES = "eur|usd|gbp|chf|aud|cad|cny|jpy|nok|sek|dkk|pln"
_SUFFIX_PATTERN = re.compile(
    rf"(?i)(?:^|[\s_])(?:({_CURRENCIES})(?:[\s_/]+(?:per[\s_])?|$))?({'|'.join(_POWER_UNITS)})?$"
)


def split_unit(heading: str) -> tuple[str, str]:
    """Return the name and the unit, or "", of a heading such as "Load (MW)" or "price_eur_mwh"."""
    if match := re.fullmatch(r"(.+?)\s*[(\[（]([^()\[\]（）]{1,12})[)\]）]\s*", heading):
        return match[1], match[2]
    if (match := _SUFFIX_PATTERN.search(heading)) and (match[1] or match[2]):
        parts = (match[1] or "").upper(), _POWER_UNITS.get((match[2] or "").lower())
        return heading[: match.start()] or heading, "/".join(filter(None, parts))
    return heading, ""


def has_target_unit(heading: str, target: str) -> bool:
    """Return whether the forecast column `heading` can be taken to have the unit of `target`.

    "Budget" and "price forecast" have that of "price_eur_mwh"; "load forecast" does not.
    """
    (name, unit), target_unit = split_unit(heading), split_unit(target)[1]
    subject = {word for word in split_words(name) if "forecast" not in classify_heading(word)}
    return unit == target_unit or (not unit and subject <= set(split_words(target)))


def is_energy_unit(unit: str) -> bool:
    """Return whether `unit` is watt-hours, with any prefix."""
    return bool(re.fullmatch(r"(?i)[kmgt]?wh", unit))


def is_amount(state: State, source: Source) -> bool:
    """Return whether the values of `source` are summed over time, and not averaged."""
    task, (name, unit) = state.task, split_unit(source.column)
    is_target = task is not None and source.column == task.target
    if task and is_target and task.granularity:
        return task.aggregate == "sum"
    if is_energy_unit(unit):
        return True
    if "/" in unit or "%" in unit or unit.upper().endswith("W"):
        return False
    if aggregation := infer_aggregation(name, False):
        return aggregation == "sum"
    return is_target and source.dataset.grid.step_seconds >= DAY_SECONDS
