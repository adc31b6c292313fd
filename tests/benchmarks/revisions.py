"""Held-out error on the suite with the agent's revisions, and with the starting blend alone.

python -m tests.benchmarks.revisions [--llm NAME] [--only NAME]

With `--llm`, a third run lets that model choose actions and propose hypotheses.
"""

import json
import shutil
import tempfile
import time
from pathlib import Path

from tests.benchmarks.accuracy import append_means, iter_suite_cases
from tests.benchmarks.runs import CASTCLAW, parse_options, print_results, run_command


def resume_run(project, llm):
    """Resume a copy of `project` with the default budget, reusing its model outputs."""
    copy = shutil.copy(project, project.with_suffix(".copy"))
    start_time = time.perf_counter()
    result = json.loads(
        run_command(
            [*CASTCLAW, "say", copy.as_posix(), "", "--budget", "12", "--llm", llm, "--json"]
        )
    )
    verdicts = [v["verdict"]["outcome"] for v in result["versions"] if v["verdict"]]
    return result["held_out"]["mae"], verdicts, time.perf_counter() - start_time


def main():
    def add_arguments(parser):
        parser.add_argument("--only", action="append", metavar="NAME")
        parser.add_argument("--llm", metavar="NAME")

    options, rows = parse_options(__doc__, [], add_arguments), {}
    for case, _, _ in iter_suite_cases(options):
        with tempfile.TemporaryDirectory() as directory:
            project = Path(directory) / "p.castclaw"
            past = [argument for column in case.past for argument in ("--past", column)]
            command = [
                *CASTCLAW,
                "backtest",
                *case.build_task_arguments(),
                *case.build_backtest_arguments(),
                *past,
                "--llm",
                "off",
            ]
            blend = json.loads(
                run_command([*command, "--budget", "0", "--project", str(project), "--json"])
            )
            error, verdicts, seconds = resume_run(project, "off")
            rows[case.name] = {
                "Blend's MAE": blend["held_out"]["mae"],
                "Revised / blend": error / blend["held_out"]["mae"],
                "Tested": len(verdicts),
                "Passed": verdicts.count("better"),
                "Seconds": seconds,
            }
            if options.llm:
                llm_error, _, seconds = resume_run(project, options.llm)
                rows[case.name] |= {
                    "With the model / without": llm_error / error,
                    "Seconds with it": seconds,
                }
    table, mean = append_means(rows)
    verdicts = [
        ("revisions lower the error on average", mean["Revised / blend"] < 1),
        ("and raise it by more than 3% nowhere", table["Revised / blend"].max() <= 1.03),
    ]
    if options.llm:
        verdicts.append(("the model does no harm", mean["With the model / without"] <= 1.001))
    print_results("Revisions", table, *verdicts)


if __name__ == "__main__":
    main()
