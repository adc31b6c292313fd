from itertools import product

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.data.file_reader import read_dataset
from castclaw_gui.domain.dataset import Dataset, PanelSeries
from castclaw_gui.domain.planning.hierarchy import MAX_LEVEL_COUNT, get_hierarchy
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.query.selection import parse_series_name
from castclaw_gui.system.errors import InvalidInputError

CATEGORIES = {"a": "Tea", "b": "Tea", "c": "Coffee", "d": "Juice"}


def create_table():
    days = pd.date_range("2024-01-01", periods=12).strftime("%Y-%m-%d")
    table = pd.DataFrame(product(CATEGORIES, days), columns=["sku", "date"])
    return table.assign(category=table["sku"].map(CATEGORIES), units=np.arange(48) % 7 + 1)


def read_parts(table):
    content = table.to_csv(index=False).encode()
    dataset = read_dataset(content, "f.csv", ReadOptions(by=("sku",))).dataset
    return Dataset.from_bytes(dataset.to_bytes()).parts


def test_constant_text_and_codes_are_attributes_and_not_part_of_the_name():
    table = create_table().assign(currency="EUR", weather=["sun", "rain", "fog"] * 16)
    parts = read_parts(table.assign(supplier_id=np.repeat([7, 7, 9, 9], 12)))
    assert parts.attributes == {
        "category": ("Tea", "Tea", "Coffee", "Juice"),
        "supplier_id": ("7", "7", "9", "9"),
    }
    assert parts.get_series_name(2) == "c" and "category" not in parts.columns


@pytest.mark.parametrize(
    ("rows", "text", "expected"),
    [
        ("date > '2024-01-03'", "", ("Tea", "Tea", "Coffee", "Juice")),
        ("date > '2024-01-01'", "", ("Tea", "Tea", "Coffee", "Juice")),
        ("sku == 'b' and date > '2024-01-05'", "TEA ", ("Tea", "Tea", "Coffee", "Juice")),
        ("sku == 'b' and date > '2024-01-09'", "Juice", ("Tea", "Juice", "Coffee", "Juice")),
        ("sku == 'd'", "", ("Tea", "Tea", "Coffee", "(none)")),
        ("sku == 'd'", "NA", ("Tea", "Tea", "Coffee", "NA")),
        ("sku == 'b' and date == '2024-01-05'", "Juice", None),
        ("date != '2024-01-05'", "", None),
    ],
)
def test_attribute_tolerates_empty_cells_and_a_reclassification(rows, text, expected):
    table = create_table()
    table.loc[table.eval(rows), "category"] = text
    assert read_parts(table.sample(frac=1, random_state=0)).attributes.get("category") == expected


def test_stray_spelling_or_empty_cell_neither_renames_an_attribute_nor_makes_it_a_covariate():
    table = create_table()
    table.loc[[0, 47], "category"] = ["TEA", ""]
    parts = read_parts(table)
    assert parts.attributes["category"] == tuple(CATEGORIES.values())
    assert list(parts.columns) == ["units"]


def create_parts(table, by):
    attributes = {name: tuple(table[name]) for name in table if name not in by}
    return PanelSeries(by, tuple(zip(*(table[n] for n in by), strict=True)), {}, (), (), attributes)


def test_levels_follow_nesting_and_crossing():
    table = pd.DataFrame(product(["n1", "n2", "s1"], "xy"), columns=["store", "sku"])
    table = table.assign(region=table["store"].str[0], description=table["sku"].str.upper())
    parts = create_parts(table, ("store", "sku"))
    hierarchy = get_hierarchy(parts)
    assert {level.name: level.node_count for level in hierarchy.levels} == {
        "total": 1, "sku": 2, "region": 2, "store": 3, "sku × region": 4, "store × sku": 6
    }  # fmt: skip
    regions = hierarchy.get_level(["region"])
    assert hierarchy.list_node_keys(regions) == [("n",), ("s",)]
    sums = regions.sum_series(np.array([1, 2, np.nan, 4, np.nan, np.nan]))
    assert sums.tolist() == pytest.approx([7, np.nan], nan_ok=True)
    assert parse_series_name("Region=N / sku=y", parts) == (("sku", ("y",)), ("region", ("n",)))
    with pytest.raises(InvalidInputError, match="no series"):
        parse_series_name("region=w / sku=y", parts)


def test_many_crossed_dimensions_give_a_bounded_number_of_levels():
    table = pd.DataFrame(product("01", repeat=9), columns=list("abcdefghi"))
    levels = get_hierarchy(create_parts(table, tuple(table))).levels
    assert len(levels) == MAX_LEVEL_COUNT + 1 and levels[-1].node_count == 512
