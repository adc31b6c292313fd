import json
import zipfile

import pytest

import licences
from castclaw_gui.system.paths import MODEL_CARD_DIRECTORY


def build_wheel_component(directory, licence, files=()):
    with zipfile.ZipFile(path := directory / "thing.whl", "w") as packed:
        metadata = f"Name: thing\nVersion: 1\nLicense-Expression: {licence}\n"
        packed.writestr("thing-1.dist-info/METADATA", metadata)
        for name in files:
            packed.writestr(name, "terms")
    return licences.read_wheel_licence(path)


def test_licence_files_are_collected_from_any_wheel_directory(tmp_path):
    files = (
        "thing-1.dist-info/licenses/AUTHORS",
        "thing/ThirdPartyNotices.txt",
        "thing/licence.py",
    )
    component = build_wheel_component(tmp_path, "MIT", files)
    assert component.texts.keys() == {"licenses/AUTHORS", "thing/ThirdPartyNotices.txt"}


@pytest.mark.skipif(not licences.DEBIAN_TEXTS.exists(), reason="the texts are Debian's")
def test_a_licence_that_is_only_named_gets_its_full_text(tmp_path):
    components = [
        build_wheel_component(tmp_path, "LGPL-3.0-only"),
        licences.read_model_licence(MODEL_CARD_DIRECTORY / "chronos-2.toml"),
    ]
    licences.write_licences(components, tmp_path)
    assert "GNU LESSER GENERAL PUBLIC" in (tmp_path / "wheels/thing-1/LGPL-3.txt").read_text()
    assert (tmp_path / "wheels/thing-1/GPL-3.txt").exists()
    assert "Apache License" in (tmp_path / "models/chronos-2/Apache-2.0.txt").read_text()
    index_rows = [line.split() for line in (tmp_path / "README.txt").read_text().splitlines()[-2:]]
    assert index_rows == [["models/chronos-2", "Apache-2.0"], ["wheels/thing-1", "LGPL-3.0-only"]]


def test_missing_licence_text_aborts_build(tmp_path):
    with pytest.raises(SystemExit, match="thing-1 comes with no text"):
        licences.write_licences([build_wheel_component(tmp_path, "MIT")], tmp_path)


def test_a_runtime_package_is_listed_only_if_a_file_of_it_ships(tmp_path):
    (tmp_path / "info/licenses").mkdir(parents=True)
    (tmp_path / "info/licenses/COPYING").write_text("terms")
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "kept.so").touch()
    for name in ("kept", "pruned"):
        package = {"name": name, "version": "2", "license": "MIT", "files": [f"{name}.so"]}
        package["link"] = {"source": str(tmp_path)}
        (tmp_path / f"conda-meta/{name}.json").write_text(json.dumps(package))
    assert list(licences.read_runtime_licences(tmp_path)) == [
        ("runtime", "kept-2", "MIT", {"COPYING": b"terms"})
    ]
