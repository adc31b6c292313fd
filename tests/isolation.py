"""Runs a test module in its own network and mount namespaces."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]


def run_isolated(module, *arguments):
    """Run `module` in new namespaces, and return the last line that it prints."""
    has_tools = all(map(shutil.which, ("unshare", "ip", "mount", "strace")))
    if not has_tools or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("it needs Linux with user namespaces, and unshare, ip, mount and strace")
    process = subprocess.run(
        [*UNSHARE, sys.executable, "-m", module, *arguments],
        cwd=Path(__file__).parents[1],
        # An earlier test may have set it, and CastClaw has to do so itself.
        env={name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()[-1]
