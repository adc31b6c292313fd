"""Rules learnt in earlier runs, stored for the user to approve. A skill is only a suggestion."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError, field_validator

from castclaw_gui.context import library
from castclaw_gui.data.file_reader import load_file
from castclaw_gui.domain.column_names import normalize_name
from castclaw_gui.domain.recipe import Correction, Mix
from castclaw_gui.domain.rule import Rule
from castclaw_gui.forecasting.postprocess.corrections.descriptions import describe_rule
from castclaw_gui.forecasting.postprocess.corrections.registry import PATTERNS
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.hashing import compute_sha256
from castclaw_gui.system.value import Value

SkillStatus = Literal["candidate", "approved", "discarded"]
Regime = Literal["calm", "usual", "volatile"]


def list_rule_columns(rule: Rule) -> set[str]:
    """Return the names of the columns that `rule` reads."""
    if isinstance(rule, Mix):
        return set()
    names = [getattr(rule, field, None) for field in ("column", "min_column", "max_column")]
    names.append(rule.scope.condition.column if rule.scope.condition else None)
    return {name for name in names if name}


class TaskProfile(Value):
    """The kind of task on which a rule was learnt. An empty field matches any value."""

    target: str = ""
    frequency: str = ""
    horizon: int | None = None
    regime: Regime | None = None

    def matches(self, current: TaskProfile) -> bool:
        """Return whether this profile matches `current`.

        Horizons match within a factor of two, and the only conflicting regimes are calm and
        volatile.
        """
        ratio = self.horizon / current.horizon if self.horizon and current.horizon else 1
        return (
            normalize_name(self.target) in ("", normalize_name(current.target))
            and self.frequency in ("", current.frequency)
            and 0.5 <= ratio <= 2
            and {self.regime, current.regime} != {"calm", "volatile"}
        )

    def describe(self) -> str:
        """Return the fields that are set, as a comma-separated phrase."""
        horizon = f"{self.horizon} steps" if self.horizon else ""
        return ", ".join(
            filter(None, (self.target or "any target", self.frequency, horizon, self.regime))
        )


class RunSummary(Value):
    """The task profile, evidence and decision of an earlier run."""

    setting: TaskProfile
    source: str
    evidence: str
    until: datetime
    """The end of the rows that the run used, in the data's local time."""
    decision: Literal["keep", "revise", "escalate"] | None = None
    """How the run ended. It is the only field that another project may record."""


class Skill(RunSummary):
    """A rule that an earlier run tested, with its result and its approval status."""

    rule: Rule
    helped: bool = True
    """If False, other actions are tried first."""
    status: SkillStatus = "candidate"

    @field_validator("rule")
    @classmethod
    def _check_pattern(cls, rule: Rule) -> Rule:
        if isinstance(rule, Correction) and rule.pattern not in PATTERNS:
            raise ValueError(f"unknown correction pattern {rule.pattern!r}")
        return rule

    def describe(self) -> str:
        """Return the rule's description, with a note if it did not help."""
        return describe_rule(self.rule) + " (did not help)" * (not self.helped)


def propose_skills(skills: Iterable[Skill], run: RunSummary | None = None) -> int:
    """Store `run` and the new `skills`, and return how many skills were inserted.

    A skill that the library already has, even as discarded, is unchanged.
    """
    with library.open_library(write=True) as db:
        if run:
            key = compute_sha256(repr((run.source, run.setting.target)).encode())
            db.execute("REPLACE INTO runs VALUES (?, ?)", [key, run.model_dump_json()])
        rows = (
            (
                compute_sha256(
                    repr(
                        (
                            s.rule.model_dump_json(),
                            s.helped,
                            normalize_name(s.setting.target),
                            s.setting.frequency,
                        )
                    ).encode()
                ),
                s.model_dump_json(),
            )
            for s in skills
        )
        return max(
            0,
            db.conn.executemany(
                "INSERT OR IGNORE INTO skills (key, skill) VALUES (?, ?)", rows
            ).rowcount,
        )


def list_skills() -> dict[int, Skill]:
    """Return the skills that are not discarded, by id."""
    with library.open_library() as db:
        skills = {
            n: Skill.model_validate_json(s) for n, s in db.execute("SELECT id, skill FROM skills")
        }
    return {skill_id: skill for skill_id, skill in skills.items() if skill.status != "discarded"}


def list_past_runs() -> list[RunSummary]:
    """Return the summary of each stored run."""
    with library.open_library() as db:
        return [
            RunSummary.model_validate_json(run) for (run,) in db.execute("SELECT run FROM runs")
        ]


def get_skill(skill_id: int) -> Skill:
    """Return the skill with `skill_id`. Raise `InvalidInputError` if there is none."""
    if (skill := list_skills().get(skill_id)) is None:
        raise InvalidInputError(f"The library has no skill {skill_id}.")
    return skill


def update_skill(skill_id: int, **fields: object) -> None:
    """Set `fields` on the stored skill with `skill_id`."""
    text = get_skill(skill_id).model_copy(update=fields).model_dump_json()
    with library.open_library(write=True) as db:
        db.execute("UPDATE skills SET skill = ? WHERE id = ?", [text, skill_id])


def export_skills() -> bytes:
    """Return the approved skills as JSON."""
    return TypeAdapter(list[Skill]).dump_json(
        [s for s in list_skills().values() if s.status == "approved"], indent=1
    )


def import_skills(path: Path) -> int:
    """Import the exported skills at `path` as candidates, and return how many are new."""
    try:
        skills = TypeAdapter(list[Skill]).validate_json(load_file(path))
    except ValidationError:
        raise InvalidInputError(
            f"{path.name} is not a file of skills that CastClaw exported."
        ) from None
    return propose_skills(skill.model_copy(update={"status": "candidate"}) for skill in skills)
