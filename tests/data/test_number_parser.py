"""The fast path for machine-written numbers, against the general parser."""

import numpy as np
import pytest

from castclaw_gui.data.cells import number_parser
from castclaw_gui.data.cells.text_table import make_text_column

WHOLE_NUMBERS = [str(number) for number in range(200)]


@pytest.mark.parametrize(
    ("cell", "expected_comma_value"),
    [
        ("1.001", 1001),
        ("-987.654", -987_654),
        ("0.125", 0.125),
        ("1234.567", 1234.567),
        ("2.5", 2.5),
    ],
)
def test_a_fraction_outside_the_sample_is_parsed_as_by_the_general_parser(
    cell, expected_comma_value
):
    column = make_text_column(["", "7", cell, *WHOLE_NUMBERS])
    fast = number_parser._parse_plain_numbers(column)
    general = number_parser._parse_formatted_numbers(column)
    assert (fast.point[2], fast.comma[2]) == (float(cell), expected_comma_value)
    np.testing.assert_array_equal([fast.point, fast.comma], [general.point, general.comma])
    assert fast.point_vote_margin == general.point_vote_margin
