"""Collects CastClaw's wheel and those of its dependencies, for any target."""

import subprocess
import sys
from pathlib import Path

from targets import PYTHON_VERSION, Target

PIP, UV = [sys.executable, "-m", "pip", "--quiet"], [sys.executable, "-m", "uv", "--quiet"]


def collect_wheels(project: Path, target: Target, directory: Path) -> None:
    """Build the wheel of `project` and download its dependencies for `target` to `directory`."""
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", directory, project], check=True)
    binary_options = ["--python-version", PYTHON_VERSION, "--only-binary", ":all:"]
    platforms = [f"--platform={platform}" for platform in target.wheel_platforms]
    pins = resolve_dependencies(project / "pyproject.toml", target)
    subprocess.run(
        [*PIP, "download", "--no-deps", *binary_options, *platforms, "--dest", directory, *pins],
        check=True,
    )


def resolve_dependencies(requirements: Path, target: Target) -> list[str]:
    """Return the pinned dependencies of `requirements` for `target`.

    This uses uv, since pip evaluates environment markers for the host and not for the target.
    """
    platform = ["--python-platform", target.uv_platform, "--python-version", PYTHON_VERSION]
    options = ["--only-binary", ":all:", "--no-header", "--no-annotate"]
    return subprocess.check_output(
        [*UV, "pip", "compile", *platform, *options, requirements, "-"],
        input="\n".join(target.wheels),
        text=True,
    ).split()
