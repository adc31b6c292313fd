"""Writes and verifies an archive's SHA-256 manifest, in the format that `sha256sum -c` reads."""

import hashlib
from pathlib import Path

MANIFEST_NAME = "SHA256SUMS"


def compute_digest(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def format_line(path: Path, directory: Path) -> str:
    """Return the manifest line of `path`, with its name relative to `directory`."""
    return f"{compute_digest(path)}  {path.relative_to(directory).as_posix()}\n"


def write_manifest(directory: Path) -> None:
    """Write the manifest of every file under `directory`."""
    lines = [
        format_line(path, directory) for path in sorted(directory.rglob("*")) if path.is_file()
    ]
    (directory / MANIFEST_NAME).write_bytes("".join(lines).encode())


def read_manifest(directory: Path) -> dict[str, str]:
    """Return each file's hash by its name, from the manifest in `directory`."""
    lines = (directory / MANIFEST_NAME).read_text("utf-8", "replace").splitlines()
    return {name: digest_text for digest_text, _, name in (text.partition("  ") for text in lines)}


def find_damaged_files(directory: Path) -> list[str]:
    """Return the names of the manifest's files that are missing or altered in `directory`."""
    return [
        name
        for name, expected in read_manifest(directory).items()
        if not (directory / name).is_file() or compute_digest(directory / name) != expected
    ]
