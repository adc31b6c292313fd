"""Collects the licence of each component of an archive from the packages themselves."""

import email
import json
import re
import tomllib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

DEBIAN_TEXTS = Path("/usr/share/common-licenses")
STANDARD_TEXTS_BY_PATTERN = {
    r"\bLGPL-3": ("LGPL-3", "GPL-3"),
    r"\bLGPL-2": ("LGPL-2.1",),
    r"\bGPL-3": ("GPL-3",),
    r"\bApache": ("Apache-2.0",),
}
"""Full texts for packages that only name their licence, as Qt's do. The LGPL 3 amends the GPL 3."""
LICENCES_WITHOUT_TEXT = ("blessing",)
"""SQLite is in the public domain."""
LICENCE_PACKAGE_BY_NAME = {"libfreetype6": "freetype"}
LICENCE_FILE_PATTERN = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
CODE_SUFFIXES = (".py", ".pyi", ".pyc", ".json")
PREFACE = """\
This archive holds the works of others that are listed below. Each one's terms are in the folder
named on its line. Their libraries are unmodified, separate files, which you may replace.

Qt and PySide6 are used under the LGPL 3. Their source is at https://download.qt.io, and
https://doc.qt.io/qt-6/licenses-used-in-qt.html gives the terms of the code that Qt takes in.
The runtime's packages are conda-forge's, whose recipes at https://github.com/conda-forge name
their source. The fonts are Debian's.

"""


class Component(NamedTuple):
    """A third-party package, font or model, with its licence's name and texts by file name."""

    kind: str
    name: str
    licence: str
    texts: dict[str, bytes]


def read_wheel_licence(wheel: Path) -> Component:
    """Return the component that `wheel` contains, with its licence files."""
    with zipfile.ZipFile(wheel) as archive:
        paths = [PurePosixPath(i.filename) for i in archive.infolist() if not i.is_dir()]
        (metadata_path,) = (
            p for p in paths if p.match("*.dist-info/METADATA") and len(p.parts) == 2
        )
        metadata = email.message_from_string(archive.read(str(metadata_path)).decode())
        texts = {
            str(path).removeprefix(f"{metadata_path.parent}/"): archive.read(str(path))
            for path in paths
            if path.is_relative_to(metadata_path.parent / "licenses")
            or (LICENCE_FILE_PATTERN.search(path.name) and path.suffix not in CODE_SUFFIXES)
        }
    classifier_licences = [
        text.rpartition(":: ")[2]
        for text in metadata.get_all("Classifier", [])
        if text.startswith("License ::")
    ]
    licence = (
        metadata["License-Expression"]
        or ", ".join(classifier_licences)
        or metadata["License"]
        or ""
    )
    return Component(
        "wheels", f"{metadata['Name']}-{metadata['Version']}", licence.partition("\n")[0], texts
    )


def read_runtime_licences(runtime: Path) -> Iterator[Component]:
    """Yield the conda packages that still have a file in `runtime`."""
    package_records = (
        json.loads(file.read_bytes()) for file in (runtime / "conda-meta").glob("*.json")
    )
    packages = {package["name"]: package for package in package_records}
    for name, package in packages.items():
        if any((runtime / file).is_file() for file in package["files"]):
            unpacked = Path(packages[LICENCE_PACKAGE_BY_NAME.get(name, name)]["link"]["source"])
            texts = _read_files(unpacked / "info/licenses") | _read_files(
                unpacked / "share/licenses"
            )
            yield Component("runtime", f"{name}-{package['version']}", package["license"], texts)


def read_font_licence(package_directory: Path) -> Component:
    """Return the component of the Debian font package extracted in `package_directory`."""
    text = (package_directory / "usr/share/doc" / package_directory.name / "copyright").read_bytes()
    licence = re.findall(r"^License: (.*)", text.decode(), re.MULTILINE)[0]
    return Component("fonts", package_directory.name, licence, {"copyright": text})


def read_model_licence(card_file: Path) -> Component:
    """Return the component of the model that `card_file` describes, with a notice of changes."""
    card = tomllib.loads(card_file.read_text("utf-8"))
    notice = (
        f"{card['title']} is by {card['publisher']}, under the licence {card['licence']}.\n"
        f"Source: https://huggingface.co/{card['repository']}, revision {card['revision']}.\n"
        "Changes: CastClaw trimmed, rotated and quantised the weights, and saved them as ONNX.\n"
    )
    return Component("models", card["name"], card["licence"], {"NOTICE": notice.encode()})


def write_licences(components: Iterable[Component], directory: Path) -> None:
    """Write the licence texts and an index to `directory`. Exit if a component has no text."""
    lines = []
    for component in components:
        texts = component.texts | _read_standard_texts(component.licence)
        if not texts and component.licence not in LICENCES_WITHOUT_TEXT:
            raise SystemExit(
                f"{component.name} comes with no text of its licence ({component.licence})."
            )
        for name, text in texts.items():
            path = directory / component.kind / component.name / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
        lines.append(
            f"{f'{component.kind}/{component.name}':48} {component.licence}".rstrip() + "\n"
        )
    (directory / "README.txt").write_text(PREFACE + "".join(sorted(lines, key=str.lower)), "utf-8")


def _read_standard_texts(licence: str) -> dict[str, bytes]:
    names = (
        name
        for key, names in STANDARD_TEXTS_BY_PATTERN.items()
        if re.search(key, licence)
        for name in names
    )
    return {f"{name}.txt": (DEBIAN_TEXTS / name).read_bytes() for name in names}


def _read_files(directory: Path) -> dict[str, bytes]:
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}
