"""Registers the Start menu entry, file type, PATH entry and uninstaller for the current user."""

import ctypes
import os
import site
import sys
import winreg
from contextlib import suppress
from pathlib import Path

assert sys.platform == "win32"

PYTHON_PATH = "runtime/python.exe"
PYTHON_ARGUMENTS = "-I -m castclaw_gui"
USER_KEY = winreg.HKEY_CURRENT_USER
FILE_TYPE_KEY = r"Software\Classes\CastClaw.Project"
UNINSTALL_KEY = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\CastClaw"
SHCNE_ASSOCCHANGED, HWND_BROADCAST, WM_SETTINGCHANGE, SMTO_ABORTIFHUNG = 0x8000000, 0xFFFF, 0x1A, 2


def get_default_prefix() -> Path:
    """Return the default installation directory."""
    return Path(os.environ["LOCALAPPDATA"], "Programs", "CastClaw")


def register_installation(prefix: Path) -> None:
    """Add the shortcut, registry keys and PATH entry of the installation in `prefix`."""
    _write_shortcut(prefix)
    for key, values in _build_registry_keys(prefix).items():
        with winreg.CreateKey(USER_KEY, key) as key_handle:
            for name, value in values.items():
                winreg.SetValueEx(key_handle, name, 0, winreg.REG_SZ, value)
    _set_on_path(prefix / "bin", True)
    _broadcast_changes()


def unregister_installation(prefix: Path) -> None:
    """Remove the entries of `prefix`, except those that another installation has replaced."""
    _set_on_path(prefix / "bin", False)
    with suppress(FileNotFoundError):
        with winreg.OpenKey(USER_KEY, UNINSTALL_KEY) as app:
            registered = Path(winreg.QueryValueEx(app, "InstallLocation")[0])
        if registered == prefix:
            _get_shortcut_path().unlink(missing_ok=True)
            for key in reversed(_build_registry_keys(prefix)):
                with suppress(OSError):
                    winreg.DeleteKey(USER_KEY, key)
    _broadcast_changes()


def format_start_message(prefix: Path) -> str:
    """Return the message that tells the user how to start the installation in `prefix`."""
    return "Open it from the Start menu, or run castclaw in a new terminal."


def _build_registry_keys(prefix: Path) -> dict[str, dict[str, str]]:
    """Return the values of each registry key, with parent keys before their children."""
    icon = str(prefix / "setup/castclaw.ico")
    return {
        r"Software\Classes\.castclaw": {"": "CastClaw.Project"},
        FILE_TYPE_KEY: {"": "CastClaw project"},
        rf"{FILE_TYPE_KEY}\DefaultIcon": {"": icon},
        rf"{FILE_TYPE_KEY}\shell": {},
        rf"{FILE_TYPE_KEY}\shell\open": {"FriendlyAppName": "CastClaw"},
        rf"{FILE_TYPE_KEY}\shell\open\command": {
            "": f'"{prefix / "runtime/pythonw.exe"}" {PYTHON_ARGUMENTS} "%1"'
        },
        UNINSTALL_KEY: {
            "DisplayName": "CastClaw",
            "DisplayIcon": icon,
            "InstallLocation": str(prefix),
            "UninstallString": f'"{prefix / "setup/uninstall.cmd"}"',
        },
    }


def _get_shortcut_path() -> Path:
    return Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/CastClaw.lnk")


def _write_shortcut(prefix: Path) -> None:
    site.addsitedir(str(prefix / "runtime/Lib/site-packages"))
    from comtypes import CoCreateInstance, persist, shelllink

    link = CoCreateInstance(shelllink.ShellLink._reg_clsid_, shelllink.IShellLinkW)
    link.SetPath(str(prefix / "runtime/pythonw.exe"))
    link.SetArguments(PYTHON_ARGUMENTS)
    link.SetWorkingDirectory(str(Path.home()))
    link.SetIconLocation(str(prefix / "setup/castclaw.ico"), 0)
    _get_shortcut_path().parent.mkdir(parents=True, exist_ok=True)
    link.QueryInterface(persist.IPersistFile).Save(str(_get_shortcut_path()), True)


def _set_on_path(directory: Path, is_included: bool) -> None:
    with winreg.CreateKeyEx(USER_KEY, "Environment", 0, winreg.KEY_READ | winreg.KEY_WRITE) as key:
        path, value_type = "", winreg.REG_EXPAND_SZ
        with suppress(FileNotFoundError):
            path, value_type = winreg.QueryValueEx(key, "Path")
        other_entries = [entry for entry in path.split(";") if entry and Path(entry) != directory]
        winreg.SetValueEx(
            key, "Path", 0, value_type, ";".join(other_entries + [str(directory)] * is_included)
        )


def _broadcast_changes() -> None:
    ctypes.windll.shell32.SHChangeNotify(SHCNE_ASSOCCHANGED, 0, None, None)
    ctypes.windll.user32.SendMessageTimeoutW(
        HWND_BROADCAST, WM_SETTINGCHANGE, 0, "Environment", SMTO_ABORTIFHUNG, 1000, None
    )
