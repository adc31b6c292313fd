"""Real exports, against the readings in their manifest."""

import json

import numpy as np
import pytest

from castclaw_gui.data.file_reader import load_file, read_dataset
from castclaw_gui.domain.read_options import ReadOptions


def summarize_export(directory, entry):
    arguments = dict(zip(entry["args"][::2], entry["args"][1::2], strict=True))
    series = (arguments["--series"],) if "--series" in arguments else ()
    options = ReadOptions(target=arguments.get("--target"), series=series)
    result = read_dataset(load_file(directory / entry["file"]), entry["file"], options)
    dataset, statistics = result.dataset, result.column_statistics[result.target]
    rows = np.flatnonzero(~np.isnan(dataset.columns[result.target]))
    first, last = dataset.grid.format_labels(rows[[0, -1]])
    return {
        "frequency": dataset.grid.frequency,
        "observations": statistics.observations,
        "sum": pytest.approx(statistics.sum, rel=1e-9),
        "first_date": first[:10],
        "last_date": last[:10],
    }, len(rows)


@pytest.mark.slow
def test_each_export_matches_its_manifest_with_one_value_per_step(shared):
    directory = shared / "exports"
    for entry in json.loads((directory / "manifest.json").read_text(encoding="utf-8")):
        actual, step_count = summarize_export(directory, entry)
        assert actual == {key: entry[key] for key in actual}, entry["file"]
        assert step_count == entry["observations"], entry["file"]
