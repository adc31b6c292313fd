import shutil
from pathlib import Path

import pytest


@pytest.fixture
def copy_released(tmp_path):
    """Return a function that copies a file of `formats/` to the test's directory."""
    directory = Path(__file__).with_name("formats")
    return lambda name: Path(shutil.copy(directory / name, tmp_path))
