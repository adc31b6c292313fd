"""Checks the names of keyword options, and converts their values to the internal types."""

import keyword
import re
import reprlib
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from castclaw_gui.api import option_parsers as parsers
from castclaw_gui.domain.commands import WhatIf
from castclaw_gui.domain.planning.export_layout import Decimals, LayoutColumn
from castclaw_gui.project.brief_note import normalize_note
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value

type Options = dict[str, Any]
"""Converted values by option name, without those that are None."""

ISO_TIME_PATTERN = r"\d{4}(-?Q[1-4]|-\d\d(-\d\d([T ]\d\d(:\d\d){0,2}(Z|[-+]\d\d:?\d\d)?)?)?)?"


def validate_options(options: Mapping[str, object], keywords: type) -> Options:
    """Return `options` converted. Reject any name that the TypedDict `keywords` lacks."""
    valid_names, converted = keywords.__annotations__, {}
    for name, value in options.items():
        name += "_" * keyword.iskeyword(name)
        if name not in valid_names:
            names = ", ".join(sorted(valid_names))
            raise InvalidInputError(f'There is no option "{name}"; the options are {names}.')
        if value is None:
            continue
        try:
            converted[name] = CONVERTERS[name](value) if name in CONVERTERS else value
        except (ValueError, TypeError) as error:
            raise _build_option_error(name, value, error) from None
    return converted


def build_value[V: Value](value_type: type[V], options: Options) -> V:
    """Return a `value_type` made of the `options` that are its fields."""
    fields = {name: options[name] for name in value_type.model_fields if name in options}
    try:
        return value_type(**fields)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise _build_option_error(name, fields.get(name), error) from None


def _build_option_error(name: str, value: object, error: Exception) -> InvalidInputError:
    reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
    return InvalidInputError(f"{name.rstrip('_')}={reprlib.repr(value)} is not valid: {reason}.")


def _to_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if pd.api.types.is_list_like(value) else (value,)


def _to_strings(value: Any) -> tuple[str, ...]:
    return tuple(map(str, _to_tuple(value)))


def _to_tables(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _to_boolean(value: Any) -> bool:
    return TypeAdapter(bool).validate_python(value)


def _parse_if_text(parse: Callable[[str], object], value: Any) -> object:
    return parse(value) if isinstance(value, str) else value


def _to_series_filter(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{column}={item}" for column, item in value.items())
    return _to_strings(value)


def _to_key_filter(value: Any) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if isinstance(value, Mapping):
        pairs = tuple((str(key), _to_strings(items)) for key, items in value.items())
    else:
        parts = (text.partition("=") for text in _to_strings(value))
        pairs = tuple((key, (item,) if separator else ()) for key, separator, item in parts)
    if not all(items for _, items in pairs):
        raise ValueError("expected KEY=VALUE")
    return pairs


def _to_layout_columns(value: Any) -> tuple[LayoutColumn, ...]:
    """Convert a mapping from heading to field, or texts of the form FIELD or HEADING=FIELD."""
    if isinstance(value, Mapping):
        return tuple(LayoutColumn(heading=heading, field=field) for heading, field in value.items())
    parts = (text.partition("=") for text in _to_strings(value))
    return tuple(LayoutColumn(heading=first, field=field or first) for first, _, field in parts)


def _to_time_bound(value: Any, *, is_end: bool) -> datetime:
    """Return the start or, if `is_end`, the last second of the period that `value` names."""
    if isinstance(value, datetime):
        return value
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    if not re.fullmatch(ISO_TIME_PATTERN, text):
        raise ValueError("expected a time such as 2026-03-01T08:00, 2026-03-01, 2026-03 or 2026Q1")
    bound = pd.Timestamp(text)
    if is_end and bound.tzinfo is None and ":" not in text:
        bound = pd.Period(text).end_time.floor("s")
    instant: datetime = bound.to_pydatetime()
    return instant


CONVERTERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("by", "known", "past", "calendar"), _to_strings),
    **dict.fromkeys(("measure", "aggregate", "block", "score", "group_by"), _to_strings),
    **dict.fromkeys(("out", "pdf", "xlsx", "report_json", "script", "overrides"), Path),
    **dict.fromkeys(("yes", "submit"), _to_boolean),
    **dict.fromkeys(("time", "target", "llm", "for_"), str),
    **dict.fromkeys(("prior_column", "remove_prior"), _to_strings),
    **dict.fromkeys(("reference", "search", "search_web", "sql"), str),
    "series": _to_series_filter,
    **dict.fromkeys(("source", "forget"), _to_strings),
    **dict.fromkeys(("remember", "approve", "write"), _to_boolean),
    **dict.fromkeys(("template", "output_directory", "save_template"), Path),
    "brief": Path,
    "note": lambda value: normalize_note(TypeAdapter(str).validate_python(value)),
    **dict.fromkeys(("freeze", "layout"), str),
    "reviewed": _to_boolean,
    "column": _to_layout_columns,
    "decimals": lambda value: TypeAdapter(Decimals).validate_python(value),
    "separator": lambda value: "\t" if value == "tab" else value,
    "covariates": _to_tables,
    "issued_at": partial(_parse_if_text, parsers.parse_clock_time),
    "metric": partial(_parse_if_text, str.lower),
    "quantiles": lambda value: _to_tuple(_parse_if_text(parsers.parse_numbers, value)),
    "split": partial(_parse_if_text, parsers.parse_split),
    "models": lambda value: parsers.parse_names(",".join(_to_strings(value))),
    "what_if": lambda value: tuple(
        WhatIf.model_validate(_parse_if_text(parsers.parse_change, v)) for v in _to_tables(value)
    ),
    **dict.fromkeys(("scenario", "remove_scenario"), str),
    **dict.fromkeys(("compare_scenarios", "replay_weather"), _to_boolean),
    "paper": partial(_parse_if_text, str.capitalize),
    **dict.fromkeys(("from_", "compare_from"), partial(_to_time_bound, is_end=False)),
    **dict.fromkeys(("to", "compare_until"), partial(_to_time_bound, is_end=True)),
    **dict.fromkeys(("hours", "compare_hours"), lambda value: parsers.parse_hours(str(value))),
    **dict.fromkeys(("weekdays", "compare_weekdays"), lambda v: parsers.parse_weekdays(str(v))),
    **dict.fromkeys(("where", "compare_where"), _to_key_filter),
    **dict.fromkeys(("version", "compare_version"), str),
}
