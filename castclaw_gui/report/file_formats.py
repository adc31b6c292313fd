"""Decides an output's format from the suffix of its path, so that no file misstates its content."""

from pathlib import Path

from castclaw_gui.system.errors import InvalidInputError

FORMAT_SUFFIXES = {"brief": "pdf", "plan": "xlsx"}
"""The suffix of each format that is not named after it."""
KNOWN_SUFFIXES = (
    "csv", "tsv", "txt", "pdf", "xlsx", "json", "png", "svg", "xls", "xlsm", "xlsb", "ods", "doc",
    "docx", "ppt", "pptx", "html", "htm", "xml", "parquet", "zip", "gz", "bz2", "xz", "jpg", "jpeg",
    "gif", "bmp", "tif", "tiff", "webp", "eps",
)  # fmt: skip
"""Other programs expect a certain content in such a file. Any other suffix suits any format."""


def resolve_format(file_format: str, path: Path, *, is_table_convertible: bool = True) -> str:
    """Return the format to write when `file_format` is requested for `path`.

    The forecast table becomes the plan workbook in an .xlsx file, if `is_table_convertible`.
    Raise `InvalidInputError` if the suffix denotes any other format.
    """
    suffix = path.suffix.lower().removeprefix(".")
    expected = FORMAT_SUFFIXES.get(file_format, file_format)
    if suffix in ("tsv", "txt") and file_format in ("csv", "json"):
        return file_format
    if suffix == expected or suffix not in KNOWN_SUFFIXES:
        return file_format
    if (file_format, suffix) == ("csv", "xlsx") and is_table_convertible:
        return "plan"
    raise InvalidInputError(
        f"{path.name} ends in .{suffix}, but this export is a .{expected} file;"
        f" name it {path.stem}.{expected}."
    )
