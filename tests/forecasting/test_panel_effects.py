from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest
from dateutil.easter import easter

import castclaw_gui
from castclaw_gui.domain.dataset import Dataset, PanelSeries
from castclaw_gui.domain.grid import Grid
from castclaw_gui.forecasting.panel_effects.estimation import estimate_effects
from castclaw_gui.forecasting.panel_effects.known_columns import ColumnTerm
from castclaw_gui.forecasting.problem import HolidayCalendar, Problem
from tests.planning_data import generate_budgeted_sales

DAYS = Grid(start=datetime(2021, 1, 4), unit="day")
WEEKS = Grid(start=datetime(2021, 1, 4), unit="day", step=7)
MONTHS = Grid(start=datetime(2016, 1, 1), unit="month")
STEP_COUNT = 13

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def generate_means(rng, grid, series_count, row_count, level=200):
    """Return ordinary demand with a yearly cycle, a trend and shocks that all series share."""
    years = np.arange(row_count) * grid.step_seconds / 31_557_600
    common = 0.25 * np.sin(2 * np.pi * years) + 0.05 * years + rng.normal(0, 0.03, row_count)
    own = rng.normal(0, 0.6, (series_count, 1)) + rng.normal(0, 0.05, (series_count, row_count))
    return level * np.exp(common + own)


def create_problem(grid, values, brands=None, **columns):
    tables = {"units": values, **{name: v for name, v in columns.items() if v.ndim == 2}}
    keys = tuple((brands[i] if brands else "all", str(i)) for i in range(len(values)))
    totals = {name: np.atleast_2d(v).sum(axis=0) for name, v in (tables | columns).items()}
    dataset = Dataset(grid, totals, parts=PanelSeries(("brand", "sku"), keys, tables, ("units",)))
    origin = values.shape[1] - STEP_COUNT
    return Problem(dataset, "units", STEP_COUNT, origin, origin, tuple(columns))


def estimate_at_anchor(problem):
    return estimate_effects(problem, problem.dataset.parts.columns["units"], problem.anchor)


def get_factors(effects):
    return effects.restore(np.ones((len(effects.offsets), STEP_COUNT)), effects.cutoff)


@pytest.mark.parametrize(
    ("grid", "series_count", "row_count", "level"),
    [(WEEKS, 4, 169, 200), (WEEKS, 300, 169, 2), (MONTHS, 40, 61, 200), (DAYS, 25, 400, 20)],
)
def test_planted_uplifts_and_elasticities_are_recovered(grid, series_count, row_count, level):
    rng, shape = np.random.default_rng(1), (series_count, row_count)
    promotion = (rng.random(shape) < 0.15) * 1.0
    ratios = (1 - 0.2 * promotion * (rng.random(shape) < 0.5)) * rng.lognormal(0, 0.06, shape)
    uplifts, elasticities = (rng.uniform(*r, (series_count, 1)) for r in ((0.5, 0.9), (-2, -1.2)))
    means = generate_means(rng, grid, *shape, level) * (1 + uplifts * promotion)
    problem = create_problem(
        grid,
        rng.poisson(means * ratios**elasticities) * 1.0,
        promotion=promotion,
        price=ratios * rng.uniform(1, 50, (series_count, 1)),
        own_noise=rng.normal(size=shape),
        shared_noise=rng.normal(size=row_count),
    )
    effects = estimate_at_anchor(problem)
    assert effects.columns == ("promotion", "price")
    estimates = (
        np.expm1(effects.coefficients[ColumnTerm("promotion")]),
        effects.coefficients[ColumnTerm("price")],
    )
    for estimate, expected in zip(estimates, (uplifts, elasticities), strict=True):
        assert estimate.mean() == pytest.approx(expected.mean(), rel=0.1)
        assert np.median(np.abs(estimate / expected - 1)) < 0.15


def test_a_series_never_promoted_borrows_the_uplift_of_its_brand():
    rng = np.random.default_rng(2)
    promotion = (rng.random((20, 130)) < 0.15) * 1.0
    promotion[[0, 10]], promotion[:, -1] = 0, 1
    uplifts = np.repeat([0.3, 1.5], 10)[:, None]
    values = generate_means(rng, WEEKS, 20, 130) * (1 + uplifts * promotion)
    values[0, :-STEP_COUNT] = np.nan
    problem = create_problem(WEEKS, values, ["a"] * 10 + ["b"] * 10, promotion=promotion)
    factors = get_factors(estimate_at_anchor(problem))
    assert factors[[0, 10], -1] - 1 == pytest.approx([0.3, 1.5], rel=0.15)


def test_each_promotion_code_and_the_dip_after_it_get_their_own_size():
    rng = np.random.default_rng(3)
    codes = rng.choice(3, (30, 130), p=[0.8, 0.1, 0.1])
    flags = (rng.random(codes.shape) < 0.1) * 1.0
    factors = np.array([1, 2, 1.2])[codes] * (1 + flags) * (1 - 0.2 * np.roll(flags, 1, axis=1))
    values = generate_means(rng, WEEKS, 30, 130) * factors
    effects = estimate_at_anchor(create_problem(WEEKS, values, code=codes * 1.0, flag=flags))
    assert get_factors(effects) == pytest.approx(factors[:, -STEP_COUNT:], rel=0.08)


def test_a_panel_without_effects_is_left_alone():
    rng = np.random.default_rng(4)
    values = generate_means(rng, WEEKS, 200, 130)
    problem = create_problem(
        WEEKS,
        values,
        flag=(rng.random(130) < 0.1) * 1.0,
        temperature=10 + 8 * np.sin(np.arange(130) * 2 * np.pi / 52.18) + rng.normal(0, 2, 130),
        price_index=np.linspace(100, 120, 130),
        constant=np.ones(values.shape),
        empty=np.full(values.shape, np.nan),
    )
    history = values[:, : problem.anchor]
    assert estimate_at_anchor(problem).remove(history) is history


@pytest.mark.parametrize("series_count", [5, 60])
def test_christmas_week_and_a_payday_of_only_some_series_are_kept(series_count):
    starts = WEEKS.get_wall_times(np.arange(213)).to_numpy("M8[D]")
    days = (starts[:, None] + np.arange(7).astype("m8[D]")).astype(date)
    is_christmas = np.array([any((d.month, d.day) == (12, 25) for d in week) for week in days])
    is_payday = np.array([any(d.day == 15 for d in week) for week in days])
    has_payday = (np.arange(series_count) % 5 == 0)[:, None]
    factors = (1 + 0.7 * is_christmas) * (1 + 0.5 * is_payday * has_payday)
    values = generate_means(np.random.default_rng(5), WEEKS, series_count, 213) * factors
    estimated = get_factors(estimate_at_anchor(create_problem(WEEKS, values)))
    assert is_christmas[-STEP_COUNT:].any()
    assert estimated == pytest.approx(factors[:, -STEP_COUNT:], rel=0.1)


def test_easter_moves_between_march_and_april():
    times = MONTHS.get_wall_times(np.arange(109))
    factors = 1 + 0.4 * np.array([easter(time.year).month == time.month for time in times])
    values = generate_means(np.random.default_rng(6), MONTHS, 30, 109) * factors
    estimated = get_factors(estimate_at_anchor(create_problem(MONTHS, values))).mean(axis=0)
    assert factors[-STEP_COUNT + 2] == 1.4
    assert estimated == pytest.approx(factors[-STEP_COUNT:], rel=0.08)


def test_each_series_has_its_own_response_to_public_holidays():
    rng, dates = np.random.default_rng(7), DAYS.get_wall_times(np.arange(730)).date
    is_holiday = np.arange(730) % 49 == 37
    factors = 1 + np.repeat([-0.7, -0.2], 15)[:, None] * is_holiday
    problem = create_problem(DAYS, generate_means(rng, DAYS, 30, 730) * factors)
    calendar = HolidayCalendar(dict.fromkeys(dates[is_holiday], "Feast"))
    estimated = get_factors(estimate_at_anchor(replace(problem, calendar=calendar)))
    assert is_holiday[-STEP_COUNT:].any()
    assert estimated == pytest.approx(factors[:, -STEP_COUNT:], abs=0.08)


def test_effects_on_series_of_both_signs_are_nearly_additive():
    rng = np.random.default_rng(8)
    flags = (rng.random((6, 130)) < 0.15) * 1.0
    problem = create_problem(WEEKS, rng.normal(0, 2, flags.shape) + 10 * flags, flag=flags)
    restored = estimate_at_anchor(problem).restore(np.zeros((6, STEP_COUNT)), problem.anchor)
    assert restored == pytest.approx(10 * flags[:, -STEP_COUNT:], abs=1.5)


def test_only_rows_before_the_cutoff_are_read_and_a_later_origin_is_served():
    rng = np.random.default_rng(9)
    promotion = (rng.random((8, 130)) < 0.15) * 1.0
    ordinary = generate_means(rng, WEEKS, 8, 130)
    values = ordinary * (1 + promotion)
    problem = create_problem(WEEKS, values, promotion=promotion)
    effects = estimate_effects(problem, values, 90)
    altered = np.where(np.arange(130) < 90, values, 1e6)
    blind = estimate_effects(create_problem(WEEKS, altered, promotion=promotion), altered, 90)
    assert np.array_equal(get_factors(effects), get_factors(blind))
    assert effects.remove(values[:, :110]) == pytest.approx(ordinary[:, :110], rel=0.06)
    restored = effects.restore(ordinary[:, 110:123, None], 110)[..., 0]
    assert restored == pytest.approx(values[:, 110:123], rel=0.06)


def test_a_stray_sale_of_a_series_that_sells_only_on_promotion_is_not_magnified():
    rng = np.random.default_rng(10)
    promotion = (rng.random((6, 130)) < 0.8) * 1.0
    promotion[:, 100] = 0
    values = generate_means(rng, WEEKS, 6, 130) * promotion
    values[:, 100] = values.mean(axis=1)
    effects = estimate_effects(create_problem(WEEKS, values, promotion=promotion), values, 90)
    ordinary = effects.remove(values[:, :110])
    assert np.all(np.nanmax(ordinary, axis=1) < 2 * np.nanmedian(ordinary, axis=1))


def test_slow_movers_with_short_histories_show_no_spurious_elasticity():
    for seed in range(8):
        rng, shape = np.random.default_rng(seed), (25, 30 + STEP_COUNT)
        values = np.where(rng.random(shape) < 0.5, np.nan, rng.poisson(0.1, shape))
        flag, price = (rng.random(shape) < 0.1) * 1.0, rng.choice([1.0, 2, 3], shape)
        assert not estimate_at_anchor(create_problem(WEEKS, values, flag=flag, price=price)).columns


def test_column_that_repeats_the_season_does_not_distort_the_forecast():
    table = generate_budgeted_sales(("North", "East", "South"))
    options = {"by": ["region", "product"], "target": "units", "horizon": 12, "models": "theta"}
    forecasts = [
        castclaw_gui.forecast(data, known=known, llm="off", **options).to_frame()["forecast"]
        for data, known in ((table, ["budget"]), (table.drop(columns="budget").dropna(), None))
    ]
    np.testing.assert_allclose(*forecasts, rtol=0.05)
