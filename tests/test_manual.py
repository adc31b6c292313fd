"""The manual's commands run and print what it shows, and what it names exists."""

import re
import shlex
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from castclaw_gui.cli import main
from castclaw_gui.forecasting.onnx.graph import GraphBuilder
from tests.morning_files import generate_market, write_morning
from tests.synthetic import (
    SIGMA,
    generate_demand,
    generate_product_sales,
    generate_series,
    write_csv,
)

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def list_console_examples():
    """Yield the console blocks under each main heading, which run in order in one directory."""
    for page, text in sorted(PAGES.items()):
        for section in text.split("\n## "):
            if blocks := re.findall(r"```console\n(.*?)```", section, re.DOTALL):
                heading = section.splitlines()[0].strip("# ")
                yield pytest.param("".join(blocks), id=f"{page.name}: {heading}")


@pytest.fixture
def example_files(tmp_path):
    """Write the input files that the manual names. `plan` is biased low in the evenings."""
    table = generate_series(seed=4, rows=60 * 24)
    table["plan"] -= 2 * SIGMA * table.index.hour.isin([17, 18, 19, 20])
    write_csv(table[:-24].assign(load=table["load"][:-48]), tmp_path / "load.csv")
    write_csv(table, tmp_path / "load-2.csv")
    write_csv(table[["load"]][-14 * 24 : -39], tmp_path / "meter.csv")
    eve = table.index.normalize() - pd.Timedelta(18, "h")
    write_csv(table[["temperature"]].assign(issued=eve), tmp_path / "weather.csv")
    sales = generate_product_sales(count=24, weeks=60)
    sales.insert(1, "store", np.where(sales["sku"] < "0012", "east", "west"))
    sales.to_csv(tmp_path / "sales.csv", index=False)
    for name, last_month in {"demand.csv": "2025-12", "demand-2.csv": "2026-02"}.items():
        demand = generate_demand(last_month)
        is_lower = demand.eval("region == 'South' and product == 'Bread' and month >= '2025-10'")
        demand.loc[is_lower, "units"] //= 3
        demand.to_csv(tmp_path / name, index=False)
    graph = GraphBuilder()
    result = graph.add_node("MatMul", "context", np.eye(24, dtype=np.float32))
    (tmp_path / "my-model.onnx").write_bytes(graph.to_bytes({"context": [1, 24]}, result))
    (tmp_path / "handover.md").write_text("Load runs higher on Friday evenings.")


@pytest.mark.slow
@pytest.mark.parametrize("example", list(list_console_examples()))
def test_an_example_prints_what_the_manual_shows(castclaw, example_files, request, example):
    if has_mornings := "in/prices_*.csv" in example:
        (inbox := Path("in")).mkdir()
        write_morning(inbox, generate_market("2026-03-05"), "2026-03-28", is_first=True)
    for step in example.replace("\\\n", "").split("$ castclaw ")[1:]:
        command, *lines = step.splitlines()
        arguments = [
            request.getfixturevalue("shared") / word[5:] if word.startswith("data/") else word
            for word in shlex.split(command)
        ]
        if has_mornings and arguments[0] == "update":
            write_morning(inbox, generate_market("2026-03-05"), "2026-03-29", omitted=["acme"])
        result = castclaw(*arguments)
        assert result.status == (4 if "\nAttention (" in step else 0), result.err
        for line in lines:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(pattern, result.err + result.out), result.err + result.out


@pytest.mark.slow
def test_python_examples_of_the_api_page_run(example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs/api.md"], re.DOTALL)
    assert blocks
    exec(compile("".join(blocks), "api.md", "exec"), {})


def test_every_option_and_module_in_the_manual_exists(capsys):
    for command in (
        "forecast",
        "backtest",
        "say",
        "update",
        "report",
        "query",
        "layout",
        "routine",
        "inspect",
        "settings",
        "demo",
        "doctor",
        "verify",
        "models add",
        "models fetch",
    ):
        with suppress(SystemExit):
            main([*command.split(), "--help"])
    defined_options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    for script in [*ROOT.glob("tests/*/*.py"), *ROOT.glob("packaging/**/*.py")]:
        defined_options |= set(
            re.findall(r'add_argument\(\s*"(--[a-z-]+)', script.read_text("utf-8"))
        )
    for page, text in PAGES.items():
        text_without_pip = re.sub(r"(?m)^pip .*", "", text)
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text_without_pip)) <= defined_options, (
            page.name
        )
        for module in re.findall(r"python -m ((?:tests|scripts)\.[\w.]+)", text):
            assert find_spec(module), page.name


def test_every_link_resolves_and_the_readme_lists_every_page():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, (page.name, file, anchor)
    readme = PAGES[ROOT / "README.md"]
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []
