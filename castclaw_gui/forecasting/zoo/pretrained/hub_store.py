"""Stores the checkpoints that `chronos-forecasting` runs, one directory for each model.

A model's name is looked up in the list of those directories, so a project cannot supply a path.
"""

import json
from importlib.util import find_spec
from pathlib import Path

from castclaw_gui.system import paths
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_file_sha256, compute_sha256

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
MAX_CONFIG_BYTES = 1_000_000
TITLES_BY_PIPELINE = {
    "ChronosPipeline": "Chronos",
    "ChronosBoltPipeline": "Chronos-Bolt",
    "Chronos2Pipeline": "Chronos-2",
    "Chronos3Pipeline": "Chronos-3",
}
UNIVARIATE_PIPELINES = ("ChronosPipeline", "ChronosBoltPipeline")
FORBIDDEN_KEYS = ("auto_map", "configuration_files", "quantization_config", "transformers_weights")
"""With these keys, transformers would load other files or other code."""
EXTRA_INSTRUCTION = 'install CastClaw with its "chronos" extra'


def has_library() -> bool:
    """Return whether `chronos-forecasting` is installed, without importing it."""
    return all(map(find_spec, ("chronos", "torch", "transformers")))


def get_directory(name: str) -> Path:
    """Return the directory of the model `name`, whether or not it is installed."""
    return paths.get_home_directory() / "models" / "checkpoints" / name


def list_model_names() -> list[str]:
    """Return the sorted names of the installed checkpoints."""
    files = get_directory("").glob(f"[!.]*/{WEIGHTS_FILE}")
    return sorted(file.parent.name for file in files)


def read_pipeline_name(directory: Path) -> str:
    """Validate the configuration in `directory`, and return the name of its pipeline class."""
    path = directory / CONFIG_FILE
    try:
        with path.open("rb") as file:
            config = json.loads(file.read(MAX_CONFIG_BYTES))
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"The model has no valid {CONFIG_FILE}.") from error
    if not isinstance(config, dict) or "chronos_config" not in config:
        raise InvalidInputError(f"{CONFIG_FILE} has no chronos_config; it is not a Chronos model.")
    pipeline_name = str(config.get("chronos_pipeline_class", "ChronosPipeline"))
    if pipeline_name not in TITLES_BY_PIPELINE:
        raise InvalidInputError(
            f"{CONFIG_FILE} names the pipeline {pipeline_name[:60]!r}; expected one of"
            f" {', '.join(TITLES_BY_PIPELINE)}."
        )
    for key, value in config.items():
        # Any other implementation names a kernel, which transformers downloads and executes.
        is_kernel = key.endswith("_implementation") and value not in (None, "eager", "sdpa")
        if is_kernel or key in FORBIDDEN_KEYS:
            raise InvalidInputError(
                f"{CONFIG_FILE} sets {key[:60]!r}, which would load other code or files."
            )
    return pipeline_name


def compute_checkpoint_hash(directory: Path) -> str:
    """Return the SHA-256 of the two files' hexadecimal SHA-256s, the configuration's first."""
    digests = []
    for path in (directory / CONFIG_FILE, directory / WEIGHTS_FILE):
        digests.append(compute_file_sha256(path))
    return compute_sha256("".join(digests).encode())
