"""Checks a statement about a product against the data, and spells its names as the data does."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from castclaw_gui.domain.column_names import find_column, format_name_list
from castclaw_gui.domain.dataset import PanelSeries
from castclaw_gui.domain.grid import Mask
from castclaw_gui.domain.planning.assortment import (
    NAME_SEPARATOR,
    Assortment,
    add_planned_series,
    pair_series,
)
from castclaw_gui.domain.planning.products import Launch, PhaseOut, ProductStatement, Succession
from castclaw_gui.domain.scope import Scope
from castclaw_gui.project.state import State
from castclaw_gui.query.series_groups import match_key_values
from castclaw_gui.system.errors import InvalidInputError

MAX_START_YEAR_DISTANCE = 200


def resolve_product_statement(statement: ProductStatement, state: State) -> ProductStatement:
    """Return `statement` with its key column, and with the data's spelling of each name.

    Raises `InvalidInputError` for an unknown name, or a statement that cannot take effect.
    """
    if statement in state.statements:
        return statement
    dataset = state.planned_dataset
    if not (dataset and dataset.parts):
        raise InvalidInputError(
            f"A {statement.kind.replace('_', '-')} needs a forecast of many series, with a key"
            " column for the product."
        )
    scope, parts = statement.scope, dataset.parts
    if scope != Scope(start=scope.start, keys=scope.keys):
        raise InvalidInputError(
            f"A {statement.kind.replace('_', '-')} takes only a start date and key values, not"
            f" “{scope.model_copy(update={'start': None, 'keys': ()}).describe()}”."
        )
    if scope.start and abs(scope.start.year - dataset.grid.start.year) > MAX_START_YEAR_DISTANCE:
        raise InvalidInputError(f"The start {scope.start:%Y-%m-%d} is too far from the data.")
    assortment = Assortment(parts, _find_key(statement, parts))
    statement = _resolve_names(statement, assortment)
    if isinstance(statement, Launch):
        target = (
            state.task.target if state.task else state.settings.target or next(iter(parts.columns))
        )
        has_sold = np.nan_to_num(dataset.get_series_values(target)).any(axis=1)
        _validate_launch(statement, assortment, np.asarray(has_sold))
    elif isinstance(statement, Succession):
        planned = add_planned_series(dataset, [statement]).parts
        assert planned
        _validate_succession(statement, planned, state.statements)
    elif not assortment.find_series(statement.product, statement):
        raise _create_location_error(statement.product, statement)
    return statement


def describe_new_product(statement: ProductStatement, state: State) -> str:
    """Return a sentence if the resolved `statement` adds a product, which may be a misspelling."""
    dataset = state.planned_dataset
    assert dataset and dataset.parts
    products = Assortment(dataset.parts, statement.key).products
    if statement.product in products:
        return ""
    similar = get_close_matches(statement.product, dict.fromkeys(products), 3, 0.8)
    hint = f" The data has {format_name_list(similar)}." * bool(similar)
    return f'"{statement.product}" is not in the data, so it would be added as a new product.{hint}'


def _find_key(statement: ProductStatement, parts: PanelSeries) -> str | None:
    """Return the key column that holds the statement's known product; None for a series' name."""
    if statement.key is not None:
        if key := find_column(statement.key, parts.by):
            return key
        raise InvalidInputError(
            f'There is no key "{statement.key}"; the series have {format_name_list(parts.by)}.'
        )
    names = [statement.predecessor] if isinstance(statement, Succession) else [statement.product]
    names += statement.like if isinstance(statement, Launch) else ()
    # A product usually has more values than a location, and comes after it.
    keys = sorted(parts.by, key=lambda key: len(set(parts.dimensions[key])))[::-1]
    located = {find_column(name, parts.by) for name, values in statement.scope.keys if values}
    for name in names:
        matches = [key for key in keys if find_column(name, set(parts.dimensions[key]))]
        matches = [key for key in matches if key not in located] or matches
        if len(matches) > 1:
            raise InvalidInputError(
                f'"{name}" is a value of {format_name_list(matches)}; name the product\'s key, as'
                f" in “{matches[0]} {name}”."
            )
        # A launch may be like a group that is a key, such as a brand.
        if matches and (
            name == names[0] or matches[0] not in Assortment(parts, keys[0]).product_dimensions
        ):
            return matches[0]
        if not matches and find_column(name, Assortment(parts, None).products):
            return None
    return keys[0]


def _resolve_names(statement: ProductStatement, assortment: Assortment) -> ProductStatement:
    products = list(dict.fromkeys(assortment.products))
    noun, parts = assortment.key or "series", assortment.parts

    def require_name(name: str, names: Sequence[str] = products) -> str:
        if match := find_column(name, names):
            return match
        nearest = get_close_matches(name, names, 3)
        hint = "the closest are" if nearest else "there are"
        raise InvalidInputError(
            f'There is no {noun} "{name}"; {hint} {format_name_list(nearest or names)}.'
        )

    product = find_column(statement.product, products) or statement.product.strip()
    segments = product.split(NAME_SEPARATOR)
    is_valid = product and (assortment.key or len(segments) == len(parts.by))
    scope = match_key_values(statement.scope, parts)
    keys = tuple(item for item in scope.keys if item[0] != assortment.key and item[1])
    update: dict[str, object] = {
        "key": assortment.key,
        "product": product
        if is_valid and not isinstance(statement, PhaseOut)
        else require_name(product),
        "scope": scope.model_copy(update={"keys": keys}),
    }
    if isinstance(statement, Succession):
        update["predecessor"] = require_name(statement.predecessor)
    if isinstance(statement, Launch):
        groups = (v for name in assortment.product_dimensions for v in parts.dimensions[name])
        names = list(dict.fromkeys([*products, *groups]))
        update["like"] = tuple(dict.fromkeys(require_name(n, names) for n in statement.like))
    return statement.model_copy(update=update)


def _create_location_error(product: str, statement: ProductStatement) -> InvalidInputError:
    locations = Scope(keys=statement.scope.keys).describe()
    return InvalidInputError(f'There is no series of "{product}" {locations}.')


def _validate_launch(launch: Launch, assortment: Assortment, has_sold: Mask) -> None:
    if sum(size is not None for size in (launch.percent, launch.rate, launch.total)) > 1:
        raise InvalidInputError("A launch takes one size: percent, rate or total.")
    is_donor = assortment.select_donors(launch, has_sold)
    for name in launch.like:
        if not (is_donor & assortment.select_named(name)).any():
            raise InvalidInputError(f'"{name}" has no sales that "{launch.product}" could borrow.')
    if not is_donor.any():
        raise InvalidInputError(f'No other product has sales that "{launch.product}" could borrow.')
    is_local = is_donor & assortment.select_locations(launch)
    if not (is_local.any() or assortment.find_series(launch.product, launch)):
        raise _create_location_error(" or ".join(launch.like) or launch.product, launch)
    known_values = assortment.get_product_values(launch)
    for name in assortment.product_dimensions:
        values = dict.fromkeys(assortment.parts.dimensions[name][is_local])
        if name not in known_values and name in assortment.parts.by and len(values) > 1:
            raise InvalidInputError(
                f'The new product "{launch.product}" needs a {name}; name one of'
                f" {format_name_list(values)}, or a product that it is like."
            )


def _validate_succession(
    succession: Succession, parts: PanelSeries, statements: Iterable[object]
) -> None:
    if succession.product == succession.predecessor:
        raise InvalidInputError(f'"{succession.product}" cannot replace itself.')
    if not (pairs := pair_series(parts, succession)):
        raise _create_location_error(succession.predecessor, succession)
    successors: dict[int, int] = {}
    for earlier in (s for s in statements if isinstance(s, Succession)):
        earlier_pairs = pair_series(parts, earlier)
        if any(pairs.get(old, new) != new for old, new in earlier_pairs.items()):
            raise InvalidInputError(
                f'"{succession.predecessor}" already has a successor. Withdraw this first:'
                f" {earlier.describe()}."
            )
        successors |= earlier_pairs
    for old, series in pairs.items():
        for _ in successors:
            series = successors.get(series, series)
            if series == old:
                raise InvalidInputError(
                    f'"{succession.product}" cannot replace "{succession.predecessor}", which has'
                    " replaced it. Withdraw that succession first."
                )
