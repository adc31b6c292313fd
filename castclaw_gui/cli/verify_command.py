"""`castclaw verify`."""

from argparse import Namespace
from pathlib import Path

from castclaw_gui.cli.exit_status import EXIT_FAILURE, EXIT_SUCCESS
from castclaw_gui.cli.terminal import print_json, sanitize_text
from castclaw_gui.session.verification.reproduction import TOLERANCE
from castclaw_gui.session.verification.verifier import verify_project
from castclaw_gui.session.verification.wording import describe_limits, describe_verification


def run_verify(options: Namespace) -> int:
    """Verify `options.project`, print the result, and return the exit status."""
    result = verify_project(Path(options.project).absolute(), is_full=options.full)
    if options.json:
        models = [
            {"name": name, "status": comparison.status, "reason": comparison.reason}
            for name, comparison in result.models.items()
        ]
        print_json(
            {
                "verified": not result.faults,
                "level": result.level,
                "tolerance": TOLERANCE,
                "faults": result.faults,
                "models": models,
                "notes": list(describe_limits(result)),
            }
        )
    else:
        print(sanitize_text("\n".join(describe_verification(result))))
    return EXIT_FAILURE if result.faults else EXIT_SUCCESS
