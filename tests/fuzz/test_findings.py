"""Each kind of fault that fuzzing has found, and a short seeded run of each harness."""

import io
from datetime import time
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from castclaw_gui.domain.commands import Constraint
from castclaw_gui.domain.dataset import Dataset
from castclaw_gui.llm.model_interpreter import interpret_with_model
from tests.data.files import capture_error, format_table, read_content
from tests.data.test_containers import TEXT, build_archive
from tests.fuzz import messages, projects, tables
from tests.language.test_interpret import CONTEXT_WITH_TASK


@pytest.mark.slow
@pytest.mark.parametrize(("harness", "count"), [(tables, 60), (messages, 150), (projects, 15)])
def test_mutated_seeds_are_read_or_refused(harness, count):
    random, seeds = Random(0), list(harness.generate_seeds())
    for _ in range(count):
        harness.run_input(harness.mutate_input(random.choice(seeds), random))


def test_an_archive_whose_offsets_point_before_its_start_is_damaged():
    content = build_archive(a=TEXT, b=TEXT)
    assert "damaged" in capture_error(content[:50] + content[69:])


def test_data_that_ends_with_the_calendar_can_be_stored_and_read_again():
    days = [f"9999-12-{day}" for day in range(22, 32)]
    dataset = read_content(format_table("date,sales", days, range(10))).dataset
    assert Dataset.from_bytes(dataset.to_bytes()).grid.format_labels([9]) == days[-1:]


def build_parquet(column):
    stream = io.BytesIO()
    pq.write_table(pa.table({"a": column}), stream, store_schema=pa.types.is_timestamp(column.type))
    return stream.getvalue()


def test_a_small_file_cannot_stand_for_a_huge_table():
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10**5, "i4"), ["x" * 10**5])
    assert "more than 950 MB" in capture_error(build_parquet(repeated))
    assert "merged cells" in capture_error("<table>" + "<tr><td colspan=5000></tr>" * 2000)


def test_a_time_zone_cannot_name_a_file():
    zone = "dateutil//usr/share/zoneinfo/UTC"
    assert "damaged" in capture_error(build_parquet(pa.array([1, 2, 3], pa.timestamp("s", zone))))


@pytest.mark.parametrize(
    ("form", "filler", "field", "expected"),
    [
        ("price for tomorrow, issued {} 9:00", "at", "issued_at", time(9)),
        ("backtest {} 5 windows", "on", "windows", 5),
        ("price for a day using a {} window of 3 days", "history", "lookback", 72),
        ("price for a day, limit {} to 5 actions", "it", "budget", 5),
        ("price for a day, look {} back 3 days", "only", "lookback", 72),
        ("5 < {} < 10", "price", "max", 10),
        ("500 is the {} limit", "upper", "max", 500),
        ("use {} v2", "the", "version", 2),
    ],
)
def test_a_value_in_the_place_of_a_filler_word_is_not_taken_for_the_setting(
    form, filler, field, expected
):
    def read_setting(word):
        """Return the values given to `field`, and whether the user is asked before they apply."""
        result = interpret_with_model(form.format(word), CONTEXT_WITH_TASK, None)
        values = {getattr(command, field, None) for command in result.commands} - {None}
        return values, bool(result.questions or result.doubts)

    assert read_setting(filler)[0] == {expected}
    for word in ("tomorrow", "12", "5%", "price", "v3", "ridge", "3 days"):
        values, is_asked = read_setting(word)
        assert is_asked or values == {expected}, word


def test_a_limit_may_name_its_column():
    assert interpret_with_model("500 is the price limit", CONTEXT_WITH_TASK, None).commands == (
        Constraint(max=500),
    )
