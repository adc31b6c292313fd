"""Builds the commands about scenarios from validated options."""

from castclaw_gui.api.option_validation import Options
from castclaw_gui.api.table_inputs import build_attachment
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.session.ingestion.attachments import Attachment


def build_scenario_commands(options: Options) -> tuple[list[cmd.Command], Attachment | None]:
    """Return the commands that `options` give, and the file of the scenario among them."""
    commands: list[cmd.Command] = []
    file = None
    if "remove_scenario" in options:
        commands.append(cmd.RemoveScenario(name=options["remove_scenario"]))
    if "scenario_file" in options:
        file = build_attachment(options["scenario_file"], "covariates", ReadOptions())
    if file or options.get("what_if") or "scenario" in options:
        name, changes = options.get("scenario", ""), options.get("what_if", ())
        commands.append(cmd.Scenario(name=name, changes=changes))
    if options.get("compare_scenarios"):
        commands.append(cmd.CompareScenarios())
    if options.get("replay_weather"):
        commands.append(cmd.ReplayWeather())
    return commands, file
