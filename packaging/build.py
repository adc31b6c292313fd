"""Builds an archive that installs with no network, no Python and no administrator's rights.

Run it on Debian or Ubuntu, with micromamba, where CastClaw is installed with its "package" extra.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import checksums
import install
import licences
import runtimes
import wheels
from castclaw_gui import __version__
from targets import LINUX, PYTHON_VERSION, WINDOWS, Target

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
PROJECT_DIRECTORY = PACKAGING_DIRECTORY.parent
ICON_PATH = PROJECT_DIRECTORY / "resources/icons/castclaw.svg"
TARGET_BY_KIND = {"linux-app": LINUX, "linux-bundle": LINUX, "windows-bundle": WINDOWS}
MODEL_NAME = "chronos-2"
# pyqtgraph imports QtOpenGL and QtOpenGLWidgets even where it draws without them.
APP_UNUSED_PATTERNS = (
    *("pandas/tests", "scipy/*/tests", "statsmodels/**/tests", "pyarrow/tests", "pyarrow/include"),
    *("numba/tests", "sklearn/**/tests", "xarray/tests", "pyqtgraph/examples"),
    *("PySide6/Qt/qml", "PySide6/Qt/libexec", "PySide6/Qt/metatypes", "PySide6/include"),
    *(f"PySide6/{tool}" for tool in ("assistant", "designer", "linguist", "lrelease", "lupdate")),
    *(
        f"PySide6/**/*{part}*"
        for part in ("Qml", "qml", "Quick", "Designer", "Labs", "Lottie", "Compositor")
    ),
    *(f"PySide6/Qt/plugins/{kind}" for kind in ("designer", "*-server", "vectorimageformats")),
)


def assemble_archive(
    kind: str, directory: Path, model: Path | None, temporary_directory: Path
) -> None:
    """Create in `directory` the unpacked archive of `kind`, with the ONNX file `model` if set."""
    target, runtime = TARGET_BY_KIND[kind], directory / "runtime"
    add_installer(target, directory)
    runtimes.create_runtime(target, runtime)
    runtimes.remove_paths(runtime, *target.unused_patterns)
    wheels.collect_wheels(PROJECT_DIRECTORY, target, directory / "wheels")
    wheel_paths = sorted((directory / "wheels").iterdir())
    components = [
        *licences.read_runtime_licences(runtime),
        *(
            licences.read_font_licence(runtimes.add_font(name, runtime, temporary_directory))
            for name in target.fonts
        ),
        *(
            licences.read_wheel_licence(wheel)
            for wheel in wheel_paths
            if not wheel.name.startswith("castclaw-")
        ),
    ]
    if model:
        (directory / "models").mkdir()
        shutil.copyfile(model, directory / f"models/{MODEL_NAME}.onnx")
        components.append(
            licences.read_model_licence(PROJECT_DIRECTORY / f"models/{MODEL_NAME}.toml")
        )
    licences.write_licences(components, directory / "licences")
    if kind == "linux-app":
        _install_wheels(directory)
    runtimes.remove_paths(runtime, "conda-meta", "**/__pycache__")
    checksums.write_manifest(directory)


def add_installer(target: Target, directory: Path) -> None:
    """Create `directory` with the installer, README and icon for `target`."""
    shutil.copytree(PACKAGING_DIRECTORY / target.name, directory)
    for module in ("install", "checksums", f"desktop_{target.name}"):
        shutil.copy(PACKAGING_DIRECTORY / f"{module}.py", directory / "setup")
    shutil.copy(PROJECT_DIRECTORY / "docs/install.md", directory / "README.md")
    if target is WINDOWS:
        _draw_icon(directory / "setup/castclaw.ico")
        for script in directory.rglob("*.cmd"):
            script.write_text(script.read_text("ascii"), "ascii", newline="\r\n")
    else:
        shutil.copy(ICON_PATH, directory / "setup")


def _draw_icon(path: Path) -> None:
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(ICON_PATH))
    reader.setScaledSize(QSize(256, 256))
    if not reader.read().save(str(path)):
        raise SystemExit(f"Qt could not draw {path}.")


def _install_wheels(directory: Path) -> None:
    install.add_wheels(directory, sorted((directory / "wheels").iterdir()))
    runtimes.remove_paths(directory, "wheels")
    # pip's scripts and metadata contain the build directory's path.
    runtimes.remove_paths(directory / "runtime", *LINUX.unused_patterns)
    packages = directory / f"runtime/lib/python{PYTHON_VERSION}/site-packages"
    runtimes.remove_paths(packages, "*.dist-info/direct_url.json", *APP_UNUSED_PATTERNS)


def _fetch_model(temporary_directory: Path) -> Path:
    command = [sys.executable, "-m", "castclaw_gui", "models", "fetch", MODEL_NAME]
    subprocess.run(
        command, env=os.environ | {"CASTCLAW_HOME": str(temporary_directory)}, check=True
    )
    return temporary_directory / f"models/{MODEL_NAME}.onnx"


def _pack_archive(directory: Path, target: Target) -> Path:
    if target is WINDOWS:
        return Path(shutil.make_archive(str(directory), "zip", directory.parent, directory.name))
    archive = Path(f"{directory}.tar.gz")
    options = ["--owner=0", "--group=0", "--sort=name", "--gzip"]
    subprocess.run(
        ["tar", *options, "-cf", archive, "-C", directory.parent, directory.name], check=True
    )
    return archive


def main() -> None:
    """Build each archive named on the command line, and print its size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=TARGET_BY_KIND)
    parser.add_argument(
        "--chronos",
        nargs="?",
        type=Path,
        const=True,
        metavar="FILE",
        help="include Chronos-2: this file from `castclaw models fetch`, or else a new download",
    )
    parser.add_argument(
        "--out", type=Path, default=PROJECT_DIRECTORY / "dist", help="by default, dist"
    )
    options = parser.parse_args()
    if isinstance(options.chronos, Path) and not options.chronos.is_file():
        parser.error(f"{options.chronos} is not a file")
    output_directory = options.out.resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory) as model_directory:
        model = _fetch_model(Path(model_directory)) if options.chronos is True else options.chronos
        for kind in options.kinds:
            with tempfile.TemporaryDirectory(dir=output_directory) as temporary_directory:
                directory = Path(temporary_directory, f"castclaw-{__version__}-{kind}")
                assemble_archive(kind, directory, model, Path(temporary_directory))
                packed = _pack_archive(directory, TARGET_BY_KIND[kind])
                archive = packed.replace(output_directory / packed.name)
            Path(f"{archive}.sha256").write_text(
                checksums.format_line(archive, output_directory), "utf-8"
            )
            print(f"{archive}: {archive.stat().st_size / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
