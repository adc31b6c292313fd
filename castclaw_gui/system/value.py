"""The base of every value that is stored in a project."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Base class of frozen, hashable values that serialise to JSON."""

    # Schemas are built on first use, which keeps start-up short.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
