"""The types of rule that a skill or a retrieved passage can suggest."""

from typing import Annotated

from pydantic import Field

from castclaw_gui.domain.commands import Constraint, Hypothesis
from castclaw_gui.domain.recipe import Correction, Mix

Rule = Annotated[Correction | Mix | Hypothesis | Constraint, Field(discriminator="kind")]
