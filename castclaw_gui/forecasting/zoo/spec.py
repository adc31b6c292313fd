"""A forecaster's registry entry."""

import importlib
from dataclasses import dataclass
from typing import Literal

from castclaw_gui.forecasting.zoo.protocol import Forecaster

Family = Literal[
    "statistical", "ml", "foundation", "neural", "darts", "darts-neural", "custom", "plugin"
]
CHECKPOINT_ENTRY = "pretrained.hub:fit_model"


@dataclass(frozen=True)
class ModelSpec:
    """A forecaster's name, entry point, cost and capabilities."""

    name: str
    family: Family
    description: str
    entry: str
    """The forecaster, as "module:function": within this package, unless it is a plugin."""
    cost: float
    """Roughly the CPU seconds of a validation on a long series."""
    supports_covariates: bool = False
    """Whether it uses known and past covariates."""
    supports_holidays: bool = False
    supports_quantiles: bool = False
    fitting: Literal["origin", "cutoff", "pretrained"] = "cutoff"
    """Whether it is fitted at each origin, at scheduled cutoffs, or never."""
    min_row_count: int = 1
    """The values that it needs before the first origin; a trained one also needs two horizons."""
    max_step_count: int | None = None
    needs_long_horizon: bool = False
    """Whether it serves only problems for which `model_registry.is_long_horizon` holds."""

    @property
    def is_trained(self) -> bool:
        """Whether a fit trains the model and produces an ONNX file."""
        return self.family == "ml" or self.needs_torch

    @property
    def needs_torch(self) -> bool:
        """Return whether training needs the `neural` extra."""
        return self.family in ("neural", "darts-neural")

    @property
    def is_checkpoint(self) -> bool:
        """Whether `chronos-forecasting` runs it, which needs the `chronos` extra."""
        return self.entry == CHECKPOINT_ENTRY

    def load_forecaster(self) -> Forecaster:
        """Import and return the forecaster that `entry` names."""
        module, function = self.entry.split(":")
        forecaster: Forecaster = getattr(
            importlib.import_module(
                module if self.family == "plugin" else f"{__package__}.{module}"
            ),
            function,
        )
        return forecaster
