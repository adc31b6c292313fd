"""The commands that open the window."""

import itertools
import os
import sys
from argparse import Namespace
from pathlib import Path

from castclaw_gui.cli.exit_status import EXIT_SUCCESS
from castclaw_gui.system.errors import InvalidInputError


def has_display() -> bool:
    """Return whether the platform or the environment provides a display."""
    return sys.platform in ("win32", "darwin") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))
    )


def run_window(options: Namespace) -> int:
    """Open the window on `options.file`, and return the exit status."""
    if options.file and not options.file.exists():
        raise InvalidInputError(
            f"{options.file} is neither a file nor a command; see castclaw --help."
        )
    if not has_display() and "QT_QPA_PLATFORM" not in os.environ:
        raise InvalidInputError(
            "There is no display for the window; castclaw forecast works without one."
        )
    from castclaw_gui.ui.launch import run_application

    return run_application(options.file, options.llm)


def run_demo(options: Namespace) -> int:
    """Run `options.sample` in the window or, without a display, into a new directory."""
    if has_display() and os.environ.get("QT_QPA_PLATFORM") != "offscreen":
        from castclaw_gui.ui.launch import run_application

        return run_application(None, options.llm, options.sample)
    from castclaw_gui.cli.run_commands import run_request

    candidates = (
        Path("castclaw-demo" + f"-{number}" * (number > 1)).resolve()
        for number in itertools.count(1)
    )
    directory = next(name for name in candidates if not name.exists())
    try:
        directory.mkdir()
    except OSError as error:
        raise InvalidInputError(
            f"{directory} cannot be made: {error.strerror}; run this in another folder."
        ) from error
    csv, pdf, path = (directory / name for name in ("forecast.csv", "report.pdf", "demo.castclaw"))
    run_options = Namespace(project=path, llm=options.llm, json=False, events=False)
    run_request(lambda project: project.run_sample(options.sample, out=csv, pdf=pdf), run_options)
    print(f"The data is synthetic.\nForecast: {csv}\nReport: {pdf}\nProject: {path}")
    return EXIT_SUCCESS
