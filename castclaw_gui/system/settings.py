"""The user's preferences, which apply to every project."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, ValidationError

from castclaw_gui.system import paths
from castclaw_gui.system.atomic_write import write_atomically
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.value import Value

SETTINGS_FILE_NAME = "settings.json"
MAX_HEADING_LENGTH, MAX_LOGO_BYTE_COUNT = 80, 5_000_000
LOGO_SUFFIXES = {b"\x89PNG\r\n\x1a\n": ".png", b"\xff\xd8\xff": ".jpg"}
"""The file suffix of each supported image format, by its signature."""


class Settings(Value):
    """Holds the contents of settings.json."""

    # A file that a later release wrote may have more fields.
    model_config = ConfigDict(extra="ignore")

    llm: str | None = None
    """A model's name, "off", or None for the best installed one."""
    ollama_host: str | None = None
    """The only way to name a server on another machine. It comes before OLLAMA_HOST."""
    searxng: str | None = None
    """The address of a SearXNG server. With none, the web is never searched."""
    recent: tuple[str, ...] = ()
    """The paths of recent projects, latest first."""
    paper: Literal["A4", "Letter"] = "A4"
    title: str = ""
    """The heading of every brief. Empty means a heading that names the target."""
    author: str = ""
    logo: str = ""
    """The path of the brief's logo, which `update_settings` copies to the home directory."""

    @classmethod
    def load(cls) -> Settings:
        """Return the saved settings, or the defaults if they cannot be read."""
        try:
            return cls.model_validate_json(
                (paths.get_home_directory() / SETTINGS_FILE_NAME).read_bytes()
            )
        except OSError, ValidationError:
            return cls()

    def save(self) -> None:
        """Write the settings atomically. Raise `InvalidInputError` if that fails."""
        _write_home_file(SETTINGS_FILE_NAME, self.model_dump_json(indent=2).encode())


def update_settings(values: Mapping[str, Any]) -> Settings:
    """Validate `values`, save them over the stored settings, and return the result."""
    settings, changes = Settings.load(), dict(values)
    for name in changes.keys() & {"title", "author"}:
        changes[name] = " ".join(changes[name].encode(errors="replace").decode().split())
        if (length := len(changes[name])) > MAX_HEADING_LENGTH:
            raise InvalidInputError(
                f"The {name} has {length:,} characters; the limit is {MAX_HEADING_LENGTH}."
            )
    if changes.get("logo") and changes["logo"] != settings.logo:
        content, suffix = read_logo(Path(changes["logo"]).expanduser())
        changes["logo"] = str(_write_home_file(f"brief-logo{suffix}", content).absolute())
    settings = settings.model_copy(update=changes)
    settings.save()
    return settings


def read_logo(path: Path) -> tuple[bytes, str]:
    """Return the content and the suffix of the image at `path`, or raise `InvalidInputError`."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_LOGO_BYTE_COUNT + 1)
    except OSError as error:
        raise InvalidInputError(f"The logo {path} cannot be read: {error.strerror}.") from error
    suffix = next((s for start, s in LOGO_SUFFIXES.items() if content.startswith(start)), None)
    if suffix is None or len(content) > MAX_LOGO_BYTE_COUNT:
        raise InvalidInputError(
            f"The logo {path} must be a PNG or JPEG file of at most"
            f" {MAX_LOGO_BYTE_COUNT // 10**6} MB."
        )
    return content, suffix


def _write_home_file(name: str, content: bytes) -> Path:
    home = paths.get_home_directory()
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInputError(f"Settings cannot be saved in {home}: {error.strerror}.") from error
    write_atomically(home / name, content)
    return home / name
