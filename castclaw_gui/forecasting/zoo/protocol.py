"""The forecaster interface: a function from the data at a cutoff to a fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from castclaw_gui.domain.dataset import Floats
from castclaw_gui.forecasting.model_input import ModelInput

MIN_UNSHRUNK_CYCLE_COUNT = 4
"""With fewer cycles, `ModelInput.shrinks_seasons` takes effect."""

CancellationCheck = Callable[[], None]
"""Raises CancelledError once the run has been stopped."""


@dataclass(frozen=True, eq=False)
class Outlook:
    """A forecast from one origin."""

    point: Floats
    quantiles: Floats | None = None
    """Steps by deciles."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model: its forecast function, its description and its ONNX file, if any."""

    forecast: Callable[[ModelInput], Outlook]
    """Serves any origin at or after the cutoff."""
    summary: str
    trained: bytes | None = None
    """The ONNX file that `forecast` runs, if it belongs to this fit."""
    sha256: str | None = None
    """The hash of the ONNX file that `forecast` runs, if it was trained elsewhere."""
    forecast_batch: Callable[[Sequence[ModelInput]], list[Outlook]] | None = None
    """If set, returns the result of `forecast` for each input, using all cores."""


@dataclass(frozen=True, eq=False)
class Job:
    """A request to fit the model `name` on `seen`, the data before the cutoff."""

    name: str
    seen: ModelInput
    stride: int
    """The fit serves only origins that are a multiple of this after its cutoff."""
    stored: bytes | None
    """The ONNX file of an earlier fit on the same input, to run instead of training."""
    check: CancellationCheck


class Forecaster(Protocol):
    """A function that fits a model for a job."""

    def __call__(self, job: Job) -> Fitted: ...
