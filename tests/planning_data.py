"""Synthetic monthly sales of a small hierarchy, with a budget."""

import numpy as np
import pandas as pd

PRODUCTS = {"Bread": "Food", "Milk": "Drinks", "Tea": "Drinks"}


def generate_budgeted_sales(regions=("North", "South"), products=PRODUCTS, month_count=40):
    """Return `units` for `month_count` months from 2021, and a `budget` up to the end of 2025.

    The last product of the last region sells three times as much in the last three months.
    """
    random, months = np.random.default_rng(0), pd.date_range("2021-01", "2025-12", freq="MS")
    season, tables = 1 + 0.2 * np.sin(np.pi * months.month.to_numpy() / 6), []
    for region in regions:
        for product, category in products.items():
            expected = random.uniform(200, 400) * season
            units = np.round(expected * random.normal(1, 0.03, len(months)))
            if (region, product) == (regions[-1], [*products][-1]):
                units[month_count - 3 :] *= 3
            units[month_count:] = np.nan
            keys = {"month": months, "region": region, "category": category, "product": product}
            tables.append(
                pd.DataFrame(keys | {"units": units, "budget": np.round(1.05 * expected)})
            )
    return pd.concat(tables)
