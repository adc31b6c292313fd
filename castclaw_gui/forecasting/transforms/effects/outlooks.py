"""Applies a function of the horizon's values to a whole outlook."""

from collections.abc import Callable

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.zoo.protocol import Outlook


def map_outlook(outlook: Outlook, function: Callable[[Floats], Floats]) -> Outlook:
    """Apply the increasing `function`, whose argument's last axis is the steps, to `outlook`."""
    quantiles = None if outlook.quantiles is None else function(outlook.quantiles.T).T
    return Outlook(function(outlook.point), quantiles)
