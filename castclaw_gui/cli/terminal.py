"""Text that is safe on any terminal, in any code page."""

import json


def print_json(value: object) -> None:
    """Print `value` on standard output as one line of ASCII JSON."""
    print(json.dumps(value, allow_nan=False), flush=True)


def sanitize_text(text: str) -> str:
    """Return `text` with a space for each non-printable character except the newline."""
    return "".join(
        character if character.isprintable() or character == "\n" else " " for character in text
    )
