"""Rules that operate the application, and that define the project's own terms."""

import re

from castclaw_gui.domain import operations as op
from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.commands import SetEncoding
from castclaw_gui.domain.scope import Scope
from castclaw_gui.language.grammar.phrase import Phrase
from castclaw_gui.language.grammar.reading import Reading, create_reading
from castclaw_gui.language.grammar.scope import get_block_name, take_scope
from castclaw_gui.language.lexer.interpretation import ParserContext
from castclaw_gui.language.lexer.lexicon import get_patterns, load_terms


def build_export(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "export to Excel". Before there is a forecast, the task rule reads it."""
    paths = clause.take("FILE").get_values()
    layout = clause.take("<LAYOUT>").without("layout").text.removeprefix("the ").strip('"“”')
    decimals = clause.take("NUM decimal place?").get_value()
    formats: list[str | None] = [
        get_export_format(word) for word in clause.take_all("FORMAT").find_all(".")
    ]
    if clause.take("<BRIEF>"):
        formats = ["brief", *(name for name in formats if name != "pdf")]
    default = clause.select({"png": "PLOT/picture/image", "pdf": "report"})
    shape = clause.select({"day": "row per day", "series": "row per KEY"})
    is_ordered = formats or paths or "export/download/file | save PLOT/report" in clause
    if not (context.horizon and is_ordered):
        return None
    fields = {"path": next(iter(paths), None), "shape": shape, "layout": layout or None}
    fields["version"] = next((f"v{number}" for number in clause.take("VER").get_values()), None)
    fields["decimals"] = decimals and min(max(0, round(decimals.value)), 12)
    names = [*dict.fromkeys(formats)] or [None if paths else default]
    # The lexer may have marked the word as a synonym of a budget column.
    if "plan" in clause.original.text.lower().split() and "report" not in clause:
        is_workbook = str(fields["path"]).lower().endswith(".xlsx")
        names = ["plan" if n == "xlsx" or (is_workbook and not n) else n for n in names]
    exports = (op.Export.model_validate({"format": name, **fields}) for name in names)
    is_narrowed = "SCOPE" in clause.take_all("EACH/GROUP UNIT/KEY | SCOPE")
    return create_reading(*exports, notices=("The file holds the whole forecast.",) * is_narrowed)


def get_export_format(word: Phrase) -> str:
    """Return the file format that `word` names."""
    return next((name for name in ("csv", "pdf", "json", "png", "svg") if name in word), "xlsx")


def build_naming(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "lock this as the January consensus". The name is kept as it was typed."""
    is_lock = "<OPENING> LOCK" in clause
    name = clause.take("<NAMING>").without("name/save $").text
    if "FORMAT/FILE/SUBMIT/ABNORMAL/SPAN&!PROPER" in clause.original.find("<NAMING>")[:1] or not (
        name or is_lock
    ):
        return None
    versions = [f"v{number}" for number in clause.take("VER").get_values()]
    name = re.sub(r"^(?:the|this)\s+", "", name, flags=re.IGNORECASE).strip("\"'“”‘’「」 ")
    return create_reading(
        op.NameVersion(name=name, version=next(iter(versions), None), lock=is_lock)
    )


def build_plot(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read which lines, series or dates the chart should show."""
    if not context.horizon:
        return None
    layers = [
        layer for layer, words in get_patterns("plot_layers").items() if clause.take_all(words)
    ]
    columns = clause.take_all("COL").list_items()
    if context.prior_column in columns and not context.other_priors:
        columns.remove(context.prior_column)
        layers.append("prior")
    is_only = "only/just" in clause or ("forecast" in layers and len(layers + columns) > 1)
    is_added = not is_only and (columns or layers or "overlay/add/too" in clause)
    mode = clause.select({"reset": "reset/default", "remove": "HIDE"})
    fields = {
        "mode": mode or ("add" if is_added else "only"),
        "versions": [f"v{number}" for number in clause.take_all("VER").get_values()],
        "scope": take_scope(clause, context, "nearest"),
    }
    return create_reading(
        op.ShowPlot.model_validate({"layers": layers, "columns": columns} | fields)
    )


def build_view(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "open the settings"."""
    view = next(
        (name for name, words in load_terms("views").items() if clause.take("/".join(words))), None
    )
    return create_reading(op.OpenView.model_validate({"view": view})) if view else None


def build_block(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "peak is 8-20 on weekdays"."""
    head = clause.take("^ OPENER/define/call/set* .{1,4}? is/are/means/as/EQUALS/COLON/runs")
    name = head.without("^ OPENER/define/call/set* | hour/block* . $")
    is_known, scope = "^ BLOCK $" in name, take_scope(clause, context, "nearest")
    fields = scope.model_dump(include={"hours", "weekdays", "months"})
    if not (name and any(fields.values())) or scope != Scope(**fields):
        return None
    if not (is_known or "define/means/block" in head or "^ EVERY&_peak/_ramp $" in name):
        return None
    return create_reading(op.DefineBlock(block=Block(name=get_block_name(name), **fields)))


def build_fiscal_year(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "our fiscal year ends in June", "starts in July" or "runs July to June"."""
    clause.take("DAY&_fiscal/_end&_year | fiscal? year")
    is_start = clause.take("start/begin/beginning/starting")
    dates = clause.take_all("DAY").get_values()
    if not dates or dates[-1].cycle != "year":
        return None
    month = dates[-1].future.start.month
    return create_reading(
        op.SetFiscalYear(end_month=(month - 2) % 12 + 1 if is_start and not dates[1:] else month)
    )


def build_encoding(clause: Phrase, context: ParserContext) -> Reading:
    """Read "the weather file is GBK", or "change the encoding", which asks for previews."""
    named = clause.find("FILE | [!FILLER&!NEUTRAL&!ENCODING] file")
    file = named.text.split()[-1].strip("\"'`") if named else None
    return create_reading(SetEncoding(encoding=clause.get_value("ENCODING"), file=file))


def build_backtest(clause: Phrase, context: ParserContext) -> Reading | None:
    """Read "run a backtest". Before there is a forecast, the check rule reads it."""
    return create_reading(op.Backtest()) if context.horizon else None
