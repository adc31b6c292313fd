"""The stored arrays of a version, stacked by series and cached while its project is open."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from castclaw_gui.domain.dataset import Dataset, Floats
from castclaw_gui.forecasting.cleaning import mask_excluded_rows
from castclaw_gui.project.series_results import load_series_results
from castclaw_gui.project.state import BlobReader, State
from castclaw_gui.project.versions import ForecastArrays, HeldOutArrays, Version
from castclaw_gui.query.bands.error_history import ErrorHistory
from castclaw_gui.query.bands.published import PanelBands, PublishedBands
from castclaw_gui.query.sources.source import read_column_at

MAX_CACHED_VERSION_COUNT = 4


@dataclass(frozen=True, eq=False)
class VersionArrays:
    """A version's arrays. Without a forecast for each series, the total is the only series."""

    dataset: Dataset
    total: ForecastArrays
    past_point: Floats
    """Series by validation windows by steps."""
    past_actual: Floats
    """Like `past_point`, with NaN for a value that was excluded as a data error."""
    errors: ErrorHistory
    is_nonnegative: bool
    extra_levels: tuple[float, ...]
    series: dict[str, Floats] = field(default_factory=dict)
    """A panel's `point` and `quantiles` as in `SeriesResults`, and by steps its earlier stages."""
    group_quantiles: Floats | None = None
    validation_key: Hashable = None
    """Equal for versions of a panel whose validation windows are the same."""
    is_centred: bool = False
    """`Task.central_total`."""

    def read_windows(self, held_out: HeldOutArrays | None) -> tuple[Floats, PublishedBands]:
        """Return the point forecasts and bands of the cells of `held_out`, or of the forecast."""
        total = held_out or self.total
        is_step = total.rows >= 0
        windows, steps = np.nonzero(np.atleast_2d(is_step))
        low = np.full(len(steps), 0 if self.is_nonnegative else -np.inf)
        bands = PublishedBands(
            (*range(10, 100, 10), *self.extra_levels),
            np.concatenate([total.quantiles[is_step], total.asked[is_step]], axis=-1),
            windows,
            steps,
            low if held_out or self.series else self.total.low,
            np.full(len(steps), np.inf) if held_out or self.series else self.total.high,
            self.errors,
        )
        if self.dataset.parts is None:
            return total.point[is_step][None], bands
        assert self.group_quantiles is not None
        # The last windows are the ones that are asked for, so they are indexed from the end.
        cells = slice(None), windows - windows[-1] - 1, steps
        groups = self.group_quantiles[cells] if len(self.group_quantiles) else None
        point = self.series["point"][cells]
        quantiles = self.series["quantiles"][cells]
        panel = PanelBands(self.dataset.parts, point, quantiles, groups, self.is_centred)
        return point, replace(bands, panel=panel)


_CACHES = WeakKeyDictionary[BlobReader, dict[tuple[int, str], VersionArrays]]()


def load_version_arrays(state: State, version: Version) -> VersionArrays:
    """Return the arrays of `version`, which must be among those of `state`."""
    cache, key = _CACHES.setdefault(state.blobs, {}), (version.event.id, version.event.hash)
    cached = cache.pop(key, None)
    arrays = cache[key] = cached or _read_version_arrays(state, version, [*cache.values()])
    for evicted_key in list(cache)[:-MAX_CACHED_VERSION_COUNT]:
        cache.pop(evicted_key, None)
    return arrays


def _read_version_arrays(
    state: State, version: Version, others: Iterable[VersionArrays]
) -> VersionArrays:
    """Read the arrays of `version`. Those of validation come from `others` if one shares them."""
    task, total = version.task.payload.task, state.load_forecast_arrays(version)
    dataset, past_point = state.load_version_dataset(version), total.past_point[None]
    series, group_quantiles, key = dict[str, Floats](), None, None
    if results := load_series_results(state, version):
        series = results.stages | {"point": results.point, "quantiles": results.quantiles}
        group_quantiles = results.group_quantiles
        key = version.task.id, len(results.parts.keys), results.statistical_key
        end = results.stored.arrays["point"].shape[1] - len(results.rows)
        past_point = results.stored.arrays["point"][:, end - len(total.past_rows) : end]
        past_point = results.pad_series(past_point)
    else:
        dataset = replace(dataset, parts=None)
    if same := next((other for other in others if key and other.validation_key == key), None):
        actual, errors = same.past_actual, same.errors
    else:
        masked = mask_excluded_rows(state.load_version_dataset(version), task)
        masked = masked if results else replace(masked, parts=None)
        actual = read_column_at(masked, task.target, total.past_rows.ravel())
        actual = actual.reshape(past_point.shape)
        errors = ErrorHistory(
            actual - past_point,
            masked.get_values(task.target, total.past_rows) - total.past_point,
            total.past_quantiles,
            total.past_origins,
        )
    return VersionArrays(
        dataset,
        total,
        past_point,
        actual,
        errors,
        task.floor,
        task.quantiles,
        series,
        group_quantiles,
        key,
        task.central_total,
    )
