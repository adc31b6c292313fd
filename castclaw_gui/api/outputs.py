"""The output files that a call names, and their content."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from castclaw_gui.api.option_validation import Options, build_value
from castclaw_gui.api.options import FilePath
from castclaw_gui.domain.planning.routine import RememberedOutput
from castclaw_gui.project.record import Record
from castclaw_gui.project.state import State
from castclaw_gui.report import exports
from castclaw_gui.report.file_formats import resolve_format
from castclaw_gui.session.routine.remembered_outputs import expand_placeholders, has_placeholder
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value

OPTION_BY_FORMAT = {
    "csv": "out",
    "brief": "brief",
    "pdf": "pdf",
    "xlsx": "xlsx",
    "json": "report_json",
}
FORMAT_OPTIONS = {"csv": {"shape", "layout"}, "brief": {"paper"}, "pdf": {"paper"}}

type PdfCaller = Callable[[Callable[[], bytes]], bytes]
"""Runs the picklable function that draws a PDF."""


class OutputFiles(Value):
    """The paths to write, and their format options."""

    out: Path | None = None
    brief: Path | None = None
    pdf: Path | None = None
    xlsx: Path | None = None
    report_json: Path | None = None
    shape: Literal["long", "day", "series", "input"] | None = None
    layout: str | None = None
    decimals: int | None = None
    paper: Literal["A4", "Letter"] | None = None
    around: int | None = None
    remember: bool = False

    @property
    def paths(self) -> dict[str, Path]:
        """The path of each requested file format."""
        paths = {key: getattr(self, option) for key, option in OPTION_BY_FORMAT.items()}
        return {file_format: path for file_format, path in paths.items() if path}

    def list_outputs(self) -> list[RememberedOutput]:
        """Return each requested file with the format options that apply to it."""
        return [
            RememberedOutput.model_validate(
                {"format": file_format, "path": str(path), "decimals": self.decimals}
                | self.model_dump(include=FORMAT_OPTIONS.get(file_format, set()))
            )
            for file_format, path in self.paths.items()
        ]

    def list_remembered_outputs(self) -> list[RememberedOutput]:
        """Return the outputs with a date in their name or, if `remember` is set, all of them."""
        return [o for o in self.list_outputs() if self.remember or has_placeholder(Path(o.path))]

    def expand_paths(self, state: State) -> OutputFiles:
        """Return the files with the dates of `state` in place of their placeholders.

        Raise `InvalidInputError` if a path has the suffix of another format.
        """
        for file_format, path in self.paths.items():
            resolve_format(file_format, path, is_table_convertible=not self.layout)
        paths = {OPTION_BY_FORMAT[k]: expand_placeholders(p, state) for k, p in self.paths.items()}
        return self.model_copy(update=paths)

    def render_file(self, file_format: str, record: Record, call: PdfCaller) -> bytes:
        """Return the content of `record`'s output in `file_format`."""
        render = partial(exports.render_export, layout=self.layout, decimals=self.decimals)
        if path := self.paths.get(file_format):
            file_format = resolve_format(file_format, path, is_table_convertible=not self.layout)
        return render(file_format, record, self.shape, self.around, self.paper, call)


def build_export_files(path: FilePath | None, options: Options) -> OutputFiles:
    """Return the files that `options` name, and `path` in the format of its suffix."""
    if path is not None:
        option = OPTION_BY_FORMAT.get(Path(path).suffix.lower().removeprefix("."))
        if option in (None, "brief"):
            raise InvalidInputError(f"{path} must end in .csv, .pdf, .xlsx or .json.")
        if option in options:
            raise InvalidInputError(
                f"{path} and {option}={options[option]} have the same format; give one."
            )
        options = options | {option: Path(path)}
    files = build_value(OutputFiles, options)
    if not files.paths:
        raise InvalidInputError(
            "Say what to write: --brief, --pdf, --out, --xlsx or --report-json."
        )
    return files
