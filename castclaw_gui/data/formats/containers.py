"""Detects a file's container format, and lists the sheets inside it."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import pyarrow as pa

from castclaw_gui.data.cells.text_table import SheetCells, TextTable
from castclaw_gui.data.formats.decoding import decode_text
from castclaw_gui.data.formats.delimited import parse_delimited
from castclaw_gui.data.formats.spreadsheet import open_workbook
from castclaw_gui.data.formats.xlsx_repair import repair_worksheets
from castclaw_gui.data.table.column_types import label_identifier_columns
from castclaw_gui.domain.size_limits import (
    InputTooLargeError,
    check_decompressed_size,
    check_file_size,
)
from castclaw_gui.system.errors import InvalidInputError

SheetLoaders = Mapping[str, Callable[[], SheetCells | TextTable]]

UNSUPPORTED_SIGNATURES = {
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"): "a picture",
    (b"%PDF",): "a PDF document",
    (b"SQLite format",): "a database",
    (b"7z\xbc\xaf", b"Rar!"): "an archive of a kind other than zip or gzip",
}
DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    b"BZh9": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
CORRUPTION_ERRORS = (
    *(OSError, EOFError, ValueError, OverflowError, NotImplementedError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException),
)
MAX_ARCHIVE_MEMBER_COUNT = 1_000


@dataclass(frozen=True)
class TextSheet:
    """A text file, which is decoded and split into cells when it is called."""

    content: bytes
    name: str
    encoding: str | None

    def __call__(self) -> SheetCells:
        decoded = decode_text(self.content, self.name, self.encoding)
        cells = parse_text(decoded.text, self.name)
        if self.encoding or decoded.is_unicode:
            return cells
        note = (
            f"The text was read as {decoded.encoding}; change the encoding if names look garbled."
        )
        return replace(cells, notes=(note,))


def list_sheets(
    content: bytes, name: str, encoding: str | None, sheet: str | None = None, depth: int = 0
) -> SheetLoaders:
    """Return a loader for each sheet of a workbook, each member of an archive, or the file.

    A hidden sheet is included only if `sheet` names it.
    """
    check_file_size(len(content), name)
    if not content or content.isspace():
        raise InvalidInputError(f"{name} is empty.")
    for signatures, kind in UNSUPPORTED_SIGNATURES.items():
        if content.startswith(signatures):
            raise InvalidInputError(
                f"{name} is {kind}, not a table; use a CSV, Excel or Parquet file."
            )
    if depth > 2:
        raise InvalidInputError(f"{name} lies inside several archives; unpack it first.")
    try:
        return _open_container(content, name, encoding, sheet, depth)
    except CORRUPTION_ERRORS:
        raise InvalidInputError(f"{name} is damaged or cut short, and cannot be opened.") from None


def _open_container(
    content: bytes, name: str, encoding: str | None, sheet: str | None, depth: int
) -> SheetLoaders:
    for signature, opener in DECOMPRESSORS.items():
        if content.startswith(signature):
            return list_sheets(
                _decompress_stream(opener(io.BytesIO(content)), len(content), name),
                name,
                encoding,
                sheet,
                depth + 1,
            )
    if content.startswith(b"PK\x03\x04"):
        return _open_archive(content, name, encoding, sheet, depth)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        return open_workbook(content, name, sheet)
    if content.startswith(b"PAR1"):
        from castclaw_gui.data.formats.parquet import read_parquet_table

        table = label_identifier_columns(read_parquet_table(content, name))
        return {name: lambda: table}
    return {name: TextSheet(content, name, encoding)}


def _decompress_stream(stream: io.BufferedIOBase, compressed_size: int, name: str) -> bytes:
    size = 0
    while block := stream.read(1 << 22):  # Check the size before allocating the result.
        size += len(block)
        check_decompressed_size(size, compressed_size, name)
    stream.seek(0)
    return stream.read()


def _open_archive(
    content: bytes, name: str, encoding: str | None, sheet: str | None, depth: int
) -> SheetLoaders:
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = [member for member in archive.infolist() if member.file_size]
    check_decompressed_size(sum(member.file_size for member in members), len(content), name)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        notes: list[str] = []
        return open_workbook(repair_worksheets(content, name, notes), name, sheet, notes)
    if len(members) > MAX_ARCHIVE_MEMBER_COUNT:
        raise InvalidInputError(
            f"{name} holds more than {MAX_ARCHIVE_MEMBER_COUNT:,} files, the most that is read."
        )
    loaders: dict[str, Callable[[], SheetCells | TextTable]] = {}
    for member in members:
        member_name = member.filename
        if PurePosixPath(member_name).name.startswith("."):
            continue
        try:
            with archive.open(member) as stream:
                member_loaders = list_sheets(
                    stream.read(member.file_size), member_name, encoding, sheet, depth + 1
                )
        except RuntimeError:
            raise InvalidInputError(
                f"{name} needs a password or another program; unpack it first."
            ) from None
        except InvalidInputError as error:
            if len(members) == 1 or isinstance(error, InputTooLargeError):
                raise
            continue
        loaders |= {
            member_name if len(member_loaders) == 1 else f"{member_name}/{p}": member_loaders[p]
            for p in member_loaders
        }
    if not loaders:
        raise InvalidInputError(f"{name} holds no table.")
    return loaders


def parse_text(text: str, name: str) -> SheetCells:
    """Split delimited text, or an HTML or XML table, into cells."""
    start = text[:200].lstrip()
    if start.startswith(("{", "[{", "[[", "[\n", "[\r")):
        raise InvalidInputError(f"{name} is JSON, not a table; export it as CSV.")
    if start.startswith("<") and any(tag in text for tag in ("</tr>", "</TR>", "</Row>")):
        from castclaw_gui.data.formats.markup import parse_markup

        return parse_markup(text, name)
    return parse_delimited(text, name)
