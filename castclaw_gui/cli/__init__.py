"""The command line. Modules that are slow to load are imported by the command that needs them."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from castclaw_gui.cli.argument_parser import parse_arguments
from castclaw_gui.cli.exit_status import EXIT_FAILURE, EXIT_INTERRUPTED, EXIT_INVALID_INPUT
from castclaw_gui.cli.terminal import sanitize_text
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.garbage_collection import reduce_garbage_collection
from castclaw_gui.system.log_output import log_to_stderr


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv`, and return the exit status."""
    if arguments is None:
        # Otherwise the interpreter traverses every module's objects several times as it exits.
        atexit.register(gc.freeze)
        reduce_garbage_collection()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with log_to_stderr():
            options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
            return int(options.run(options))
    except InvalidInputError as error:
        print(sanitize_text(str(error)), file=sys.stderr)
        return EXIT_INVALID_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except Exception as error:
        from castclaw_gui.system.error_reporting import report_error

        print(report_error(error), file=sys.stderr)
        return EXIT_FAILURE
