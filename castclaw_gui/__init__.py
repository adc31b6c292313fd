"""CastClaw: an offline forecasting workstation. See `forecast`, `backtest` and `Project`."""

import importlib

__version__ = "0.1.0"

# Each name is imported on first access. __init__.pyi declares them for type checkers.
_MODULE_BY_NAME = {
    "AnswerRequiredError": "project",
    "InvalidInputError": "errors",
    "Project": "project",
    "RunResult": "project",
    "backtest": "runs",
    "forecast": "runs",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.api.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
