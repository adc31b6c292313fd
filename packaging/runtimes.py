"""Creates a relocatable Python runtime with the system libraries and fonts that CastClaw needs."""

import shutil
import subprocess
from pathlib import Path

from targets import PYTHON_VERSION, Target


def create_runtime(target: Target, directory: Path) -> None:
    """Create in `directory` the Python runtime for `target`."""
    create_conda_environment(
        directory, target, f"python={PYTHON_VERSION}", "pip", *target.libraries
    )


def create_conda_environment(directory: Path, target: Target, *packages: str) -> None:
    """Create in `directory` a conda-forge environment of `packages` for `target`."""
    # The libraries then look for keyboard and locale data in /usr, and not in the build directory.
    options = ["--platform", target.conda_platform, "--relocate-prefix", "/usr", "--always-copy"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = ["micromamba", "create", "--quiet", "--yes", "--no-pyc", *options, *channel]
    subprocess.run([*command, "--prefix", directory, *packages], check=True)


def add_font(package: str, runtime: Path, temporary_directory: Path) -> Path:
    """Copy the fonts of the Debian `package` into `runtime`. Return where it was extracted."""
    subprocess.run(["apt-get", "-qq", "download", package], cwd=temporary_directory, check=True)
    (archive,) = temporary_directory.glob(f"{package}_*.deb")
    package_directory = temporary_directory / package
    subprocess.run(["dpkg-deb", "--extract", archive, package_directory], check=True)
    shutil.copytree(package_directory / "usr/share/fonts", runtime / "fonts", dirs_exist_ok=True)
    return package_directory


def remove_paths(directory: Path, *patterns: str) -> None:
    """Delete the files and directories under `directory` that match any of the glob `patterns`."""
    for pattern in patterns:
        for path in sorted(directory.glob(pattern), reverse=True):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
