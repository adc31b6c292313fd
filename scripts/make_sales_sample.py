"""Writes the synthetic sales sample: `python scripts/make_sales_sample.py`.

Monthly units of six products in two categories and three regions, with a budget that assumes 6%
growth everywhere. Oat milk outgrows its budget, and cola declines.
"""

import numpy as np
import pandas as pd

from castclaw_gui.session.sample import SALES_SAMPLE_PATH

HORIZON, BUDGET_GROWTH = 12, 1.06
REGION_SCALES = {"North": 1.0, "South": 1.4, "West": 0.6}
# Category, monthly units, yearly growth, seasonal amplitude and peak month.
PRODUCTS = {
    "Cola": ("Drinks", 2400, 0.95, 0.25, 7),
    "Oat milk": ("Drinks", 500, 1.15, 0.05, 1),
    "Tea": ("Drinks", 1100, 1.02, 0.2, 12),
    "Biscuits": ("Snacks", 1500, 1.03, 0.15, 12),
    "Crisps": ("Snacks", 1900, 1.04, 0.12, 7),
    "Ice cream": ("Snacks", 1000, 1.05, 0.6, 7),
}

random, months = np.random.default_rng(7), pd.date_range("2019-01", "2026-12", freq="MS")
years, tables = np.arange(len(months)) / 12, []
for region, scale in REGION_SCALES.items():
    for product, (category, level, growth, amplitude, peak_month) in PRODUCTS.items():
        season = 1 + amplitude * np.cos(np.pi * (months.month.to_numpy() - peak_month) / 6)
        expected = scale * level * growth**years * season
        units = expected * random.normal(1, 0.04, len(months))
        units[-HORIZON:] = np.nan
        budget = (expected / growth * BUDGET_GROWTH).round(-1)
        keys = {"month": months, "region": region, "category": category, "product": product}
        tables.append(pd.DataFrame(keys | {"units": units, "budget": budget}))
pd.concat(tables).to_csv(
    SALES_SAMPLE_PATH, index=False, date_format="%Y-%m", float_format="%.0f", lineterminator="\n"
)
