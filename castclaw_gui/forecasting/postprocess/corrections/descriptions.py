"""Describes recipes and their parts to the analyst, with the names of the registered patterns."""

from castclaw_gui.domain.recipe import Correction, Recipe, describe_members
from castclaw_gui.domain.rule import Rule
from castclaw_gui.domain.scope import Scope
from castclaw_gui.forecasting.postprocess.corrections.registry import get_pattern


def describe_rule(rule: Rule) -> str:
    """Return a noun phrase for a correction, a mix, a hypothesis or a constraint."""
    if not isinstance(rule, Correction):
        return rule.describe()
    pattern = get_pattern(rule.pattern)
    name = pattern.scoped_name if pattern.scoped_name and rule.scope != Scope() else pattern.name
    return f"{name.format(column=rule.column)} {rule.scope.describe()}".strip()


def describe_recipe(recipe: Recipe) -> str:
    """Return the name of a version with this `recipe`: its parts, joined by plus signs."""
    parts = [
        recipe.combination.describe() if recipe.combination else describe_members(recipe.base),
        *["outliers left out"] * recipe.without_outliers,
        *["abnormal periods left out"] * bool(recipe.without),
        *map(describe_rule, recipe.adjustments),
        *["our models where it has no value"] * bool(recipe.fallback),
        *["your overrides"] * bool(recipe.overrides),
    ]
    return " + ".join(parts)
