"""Hashes of stored values that depend on no class name, field order or default."""

import json

from pydantic_core import to_jsonable_python

from castclaw_gui.system.hashing import compute_sha256
from castclaw_gui.system.value import Value


def compute_key(*parts: object) -> str:
    """Hash JSON values, times and `Value`s. A field at its default is left out, so a `Value` can
    gain one without a change of key."""
    return compute_sha256(json.dumps(parts, default=_encode_value, sort_keys=True).encode())


def _encode_value(value: object) -> object:
    if not isinstance(value, Value):
        return to_jsonable_python(value)
    return {
        name: getattr(value, name)
        for name, field in type(value).model_fields.items()
        if name == "kind" or getattr(value, name) != field.get_default(call_default_factory=True)
    }
