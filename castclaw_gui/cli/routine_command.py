"""`castclaw routine`: lists and edits what an update reads and writes."""

from argparse import Namespace

from castclaw_gui.api.project import Project, RunResult
from castclaw_gui.cli.exit_status import EXIT_ATTENTION_REQUIRED, EXIT_SUCCESS
from castclaw_gui.cli.terminal import print_json, sanitize_text
from castclaw_gui.project import events as ev
from castclaw_gui.session.routine.alerts import list_alerts
from castclaw_gui.session.routine.remembered_outputs import describe_output, list_outputs

COMMAND_LINE_ONLY_NAMES = "run", "project", "json"
UNAPPROVED_SUFFIX = "  (not approved on this machine)"


def run_routine(options: Namespace) -> int:
    """Run `castclaw routine`, and return the exit status."""
    keywords = {
        k: v for k, v in vars(options).items() if v is not None and k not in COMMAND_LINE_ONLY_NAMES
    }
    with Project(options.project, may_start_qt=True) as project:
        start_event_id = len(project.state.events)
        routine, state = project.edit_routine(**keywords), project.state
    lines = [
        f"Reads {source['name']}: {source['pattern'] or source['latest'] or 'a table in memory'}"
        + UNAPPROVED_SUFFIX * (not source["approved"])
        for source in routine["sources"]
    ] + [
        f"Writes {output.path} ({describe_output(output)})"
        + UNAPPROVED_SUFFIX * (not entry["approved"])
        for output, entry in zip(list_outputs(state), routine["outputs"], strict=True)
    ]
    if delivery := state.find_last_event(ev.OutputsDelivered, start_event_id):
        lines.append(delivery.payload.text)
    if options.json:
        print_json(routine)
    else:
        print(sanitize_text("\n".join(lines)))
    return EXIT_ATTENTION_REQUIRED if delivery and delivery.payload.alerts else EXIT_SUCCESS


def report_alerts(result: RunResult, *, is_quiet: bool) -> int:
    """Print the alerts of an update unless `is_quiet`, and return its exit status."""
    alerts = list_alerts(result.state, result.start_event_id)
    for alert in () if is_quiet else alerts:
        label = "Attention" if alert.needs_attention else "Note"
        print(sanitize_text(f"{label} ({alert.code}): {alert.text}"))
    return EXIT_ATTENTION_REQUIRED if any(a.needs_attention for a in alerts) else EXIT_SUCCESS
