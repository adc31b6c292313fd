"""The code, libraries and processor on which a model's output depends."""

import hashlib
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from castclaw_gui import __version__
from castclaw_gui.system.value import Value

FORMAT_1_REVISION = 2
"""The revision of every forecaster in the release that wrote format 1."""
REVISIONS = dict.fromkeys(("arima", "ets", "mstl", "theta"), 3)
"""By model name, where it is not `FORMAT_1_REVISION`. Raise a model's revision with any change to
its output. It is part of the fit key, so a stored ONNX file never gets other features."""
LIBRARIES = (
    "numpy", "scipy", "pandas", "statsmodels", "onnxruntime", "lightgbm", "scikit-learn", "darts",
    "statsforecast", "torch", "chronos-forecasting", "transformers",
)  # fmt: skip


class Environment(Value):
    """The release, model revisions, libraries and processor that computed a model's output."""

    release: str
    revisions: dict[str, int]
    """By model name."""
    libraries: dict[str, str]
    """The version of each installed distribution in `LIBRARIES`."""
    processor: str
    """The system, the architecture and a hash of the instruction sets; empty if unknown."""


def get_revision(model: str) -> int:
    """Return the revision of a forecaster's code."""
    return REVISIONS.get(model, FORMAT_1_REVISION)


def get_environment(models: Iterable[str]) -> Environment:
    """Return this process's environment, with the revisions of `models`."""
    return Environment(
        release=__version__,
        revisions={model: get_revision(model) for model in models},
        libraries=_get_library_versions(),
        processor=_identify_processor(),
    )


@cache
def _get_library_versions() -> dict[str, str]:
    versions = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def _identify_processor() -> str:
    """Return a processor identifier, or "" if it is unknown.

    onnxruntime selects int8 kernels by instruction sets that NumPy does not list, so this needs the
    system's description. macOS provides none without a subprocess.
    """
    description = platform.processor() if platform.system() == "Windows" else ""
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
        fields = ("model name", "flags", "Features", "CPU part")
        description = "\n".join(sorted({line for line in lines if line.startswith(fields)}))
    if not description:
        return ""
    dispatch = np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())
    parts = description, *dispatch, os.environ.get("OPENBLAS_CORETYPE", ""), str(os.cpu_count())
    checksum = hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]
    return f"{platform.system()} {platform.machine()} {checksum}"
