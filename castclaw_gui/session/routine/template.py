"""A task with its constraints, definitions and outputs, as a file that runs on other data."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError, model_validator

from castclaw_gui.data.file_reader import load_file
from castclaw_gui.domain import commands as cmd
from castclaw_gui.domain.calendars.block import Block
from castclaw_gui.domain.operations import DefineBlock, SetFiscalYear
from castclaw_gui.domain.planning.export_layout import ExportLayout, SaveLayout
from castclaw_gui.domain.planning.routine import RememberedOutput
from castclaw_gui.domain.read_options import ReadOptions
from castclaw_gui.project.state import State
from castclaw_gui.query.cycle.layouts import list_layouts
from castclaw_gui.session.ingestion import source_registry
from castclaw_gui.session.routine.remembered_outputs import list_outputs
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value

SUFFIXES = {
    "csv": (".csv", ".tsv", ".txt"),
    "brief": (".pdf",),
    "pdf": (".pdf",),
    "xlsx": (".xlsx",),
    "json": (".json",),
}
DATA_SPECIFIC_SETTINGS = "value_edits", "windows", "stride", "outputs"
DEPENDENT_SETTINGS = {
    "horizon": ("issued_at", "local_days"),
    "issued_at": ("horizon", "gap", "local_days"),
    "prior": ("prior_column", "other_priors"),
    "prior_column": ("other_priors",),
    "calendar": ("calendars",),
}
"""The settings of a template that an option replaces, besides the one of its own name."""


class Template(Value):
    """The content of a template file. It names no directory and holds no data."""

    castclaw_template: Literal[1]
    reading: ReadOptions = ReadOptions()
    task: cmd.TaskCommand
    constraints: tuple[cmd.Constraint, ...] = ()
    blocks: tuple[Block, ...] = ()
    fiscal_year: SetFiscalYear | None = None
    layouts: tuple[ExportLayout, ...] = ()
    outputs: tuple[RememberedOutput, ...] = ()

    @model_validator(mode="after")
    def _check_output_names(self) -> Self:
        for output in self.outputs:
            name, suffixes = output.path, SUFFIXES[output.format]
            is_plain = name.isprintable() and not {"/", "\\"} & set(name) and name[1:2] != ":"
            if not is_plain or name.startswith(".") or not name.lower().endswith(suffixes):
                raise ValueError(
                    f"the output {name!r} must be a file name that ends in {suffixes[0]}"
                )
        return self

    def list_commands(self, option_names: Collection[str]) -> list[cmd.Command]:
        """Return the template as commands, without the settings that `option_names` replace."""
        replaced = {
            *option_names,
            *(s for n in option_names for s in DEPENDENT_SETTINGS.get(n, ())),
        }
        settings = {name: None for name in replaced if name in cmd.TaskCommand.model_fields}
        return [
            self.task.model_copy(update=settings),
            *(DefineBlock(block=block) for block in self.blocks),
            *filter(None, [self.fiscal_year]),
            *self.constraints,
            *(SaveLayout(layout=layout) for layout in self.layouts),
        ]


def render_template(state: State) -> bytes:
    """Return the template of the current task as JSON."""
    if not state.task:
        raise InvalidInputError("There is no task to save as a template yet.")
    source, end_month = source_registry.list_sources(state)[0], state.fiscal_year_end_month
    reading = source.readings[-1].payload.options or source.first.options
    outputs = []
    for output in list_outputs(state):
        name, suffixes = Path(output.path).name.lstrip("."), SUFFIXES[output.format]
        name += suffixes[0] * (not name.lower().endswith(suffixes))
        outputs.append(output.model_copy(update={"path": name}))
    settings = dict.fromkeys(DATA_SPECIFIC_SETTINGS) | {"target": state.task.target}
    template = Template(
        castclaw_template=1,
        reading=reading.model_copy(update={"encoding": None}),
        task=state.settings.model_copy(update=settings),
        constraints=tuple(s for s in state.statements if isinstance(s, cmd.Constraint)),
        blocks=tuple(state.blocks.values()),
        fiscal_year=SetFiscalYear(end_month=end_month) if end_month else None,
        layouts=tuple(list_layouts(state).values()),
        outputs=tuple(outputs),
    )
    fields = template.model_dump(mode="json", exclude_defaults=True)
    lines = (f'  "{name}": {_format_value(value)}' for name, value in fields.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _format_value(value: object) -> str:
    """Return `value` as JSON on one line or, for a list, on a line for each item."""
    if isinstance(value, list):
        return "[\n" + ",\n".join(f"    {_format_value(item)}" for item in value) + "\n  ]"
    return json.dumps(value, ensure_ascii=False)


def load_template(path: Path) -> Template:
    """Return the template at `path`. Raise `InvalidInputError` if it is not one."""
    try:
        return Template.model_validate_json(load_file(path).removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        detail = error.errors()[0]
        location = ".".join(map(str, detail["loc"]))
        raise InvalidInputError(
            f"{path} is not a valid template: {location}{': ' * bool(location)}{detail['msg']}."
        ) from None
