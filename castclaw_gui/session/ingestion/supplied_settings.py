"""Merges a command's changes to the list of supplied forecasts into the task settings."""

from collections.abc import Collection

from castclaw_gui.domain.column_names import require_column
from castclaw_gui.domain.commands import TaskCommand
from castclaw_gui.domain.recipe import PRIOR


def merge_supplied_columns(
    earlier: TaskCommand, command: TaskCommand, merged: TaskCommand, columns: Collection[str]
) -> TaskCommand:
    """Return `merged`, the result of `command` on `earlier`, with its supplied forecasts set.

    `prior_column` replaces an only supplied forecast, and joins several. A column that `command`
    gives another role is removed. One that is left without a role becomes `unused`, so that it is
    not proposed as a covariate.
    """

    def resolve_names(*names: str | None) -> list[str]:
        return [require_column(name, columns) for name in names if name]

    is_same_target = earlier.target in (None, merged.target)
    old_names = earlier.supplied_columns if is_same_target else ()
    reassigned = resolve_names(
        command.target,
        command.reference,
        *(command.known or ()),
        *(command.past or ()),
        *(command.unused or ()),
    )
    names = [
        n for n in old_names if n not in reassigned and "prior_column" not in (command.unset or ())
    ]
    if command.other_priors is not None:
        names = (resolve_names(command.prior_column) or names[:1]) + resolve_names(
            *command.other_priors
        )
    elif command.prior_column:
        names = names * (len(old_names) > 1) + resolve_names(command.prior_column)
    names = list(dict.fromkeys(names + resolve_names(*(command.added_priors or ()))))
    dropped = [name for name in old_names if name not in (*names, *reassigned)]
    fields: dict[str, object] = {
        "prior_column": names[0] if names else None,
        "other_priors": tuple(names[1:]) or None,
        "unused": tuple(n for n in (*(merged.unused or ()), *dropped) if n not in names) or None,
    }
    for field in ("known", "past"):
        if getattr(command, field) is None and (covariates := getattr(merged, field)):
            fields[field] = tuple(name for name in covariates if name not in names)
    if merged.reference in names and not command.reference:
        fields["reference"] = None
    if old_names and not names:
        fields["models"] = tuple(name for name in merged.models or () if name != PRIOR) or None
    return merged.model_copy(update=fields)
