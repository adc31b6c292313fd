"""Debian root file systems that simulate an analyst's machine: a minimal one, and one with Wine."""

import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path, PureWindowsPath
from typing import Any

import runtimes
from targets import WINDOWS

USER_ID, USER_NAME = 1000, "分析 员"
HOME_DIRECTORY = f"/home/{USER_NAME}"
ICU_FUNCTIONS = """
    UCNV_FROM_U_CALLBACK_SUBSTITUTE UCNV_TO_U_CALLBACK_SUBSTITUTE ucnv_cbFromUWriteUChars
    ucnv_cbToUWriteUChars ucnv_close ucnv_countAvailable ucnv_fromUCountPending ucnv_fromUnicode
    ucnv_getAvailableName ucnv_getFromUCallBack ucnv_getMaxCharSize ucnv_getName
    ucnv_getStandardName ucnv_getToUCallBack ucnv_open ucnv_reset ucnv_setFromUCallBack
    ucnv_setToUCallBack ucnv_toUCountPending ucnv_toUnicode
"""
"""The functions that Qt imports from Windows' icuuc.dll, which Wine 10 lacks."""


class LinuxMachine:
    """Debian 12 with only its required packages: no Python, no fonts and no desktop libraries."""

    suite, encoding, installer = "bookworm", "utf-8", "install.sh"
    python, uninstaller = "runtime/bin/python", "setup/uninstall.sh"
    locale = "C.UTF-8"

    def __init__(self, roots: Path) -> None:
        self.root = roots / self.suite
        self.home = self.root / HOME_DIRECTORY[1:]
        self.environment = {
            "PATH": f"{HOME_DIRECTORY}/.local/bin:/usr/bin",
            "HOME": HOME_DIRECTORY,
            "USER": USER_NAME,
            "LANG": self.locale,
            "CASTCLAW_HOME": self.map_path(self.home / "设置"),
        }

    def create_root(self) -> None:
        """Create the root file system unless it exists. This needs the network."""
        if not (self.root / "ready").exists():
            shutil.rmtree(self.root, ignore_errors=True)
            self.root.mkdir(parents=True)
            _run_quietly("debootstrap", "--variant=minbase", self.suite, self.root)
            _run_quietly("chroot", self.root, "useradd", f"--uid={USER_ID}", "analyst")
            self.install_packages()
            (self.root / "ready").touch()

    def install_packages(self) -> None:
        """Install the additional packages that a subclass needs."""
        pass

    def prepare_root(self) -> None:
        """Reset the user's home and mount the system directories.

        Call this in a mount namespace that ends with the trial.
        """
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        shutil.chown(self.home, USER_ID, USER_ID)
        _run_quietly("mount", "--rbind", "/dev", self.root / "dev")
        _run_quietly("mount", "-t", "proc", "proc", self.root / "proc")
        _run_quietly("mount", "-t", "tmpfs", "tmpfs", self.root / "tmp")

    @property
    def prefix(self) -> Path:
        """The default installation directory."""
        return self.home / ".local/opt/castclaw"

    @property
    def menu_entry(self) -> Path:
        """The path of the installed menu entry."""
        return self.home / ".local/share/applications/castclaw.desktop"

    def map_path(self, path: Path) -> str:
        """Return the host's `path` as the machine's programs see it."""
        return f"/{path.relative_to(self.root)}"

    def start_process(self, *command: str | Path, **options: Any) -> subprocess.Popen[bytes]:
        """Start `command` as the unprivileged user, in their home directory."""
        arguments = [
            self.map_path(argument) if isinstance(argument, Path) else argument
            for argument in command
        ]
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        chroot = ["chroot", f"--userspec={USER_ID}:{USER_ID}", str(self.root)]
        return subprocess.Popen(
            [*chroot, "env", "-i", "-C", HOME_DIRECTORY, *variables, *self.wrap_command(arguments)],
            stdin=subprocess.DEVNULL,
            **options,
        )

    def wrap_command(self, arguments: list[str]) -> list[str]:
        """Return the command line that runs `arguments` on this machine."""
        return arguments

    def get_open_command(self, project: Path) -> list[str | Path]:
        """Return the command that a double click on `project` runs."""
        command = re.findall(r"^Exec=(.*) %f$", self.menu_entry.read_text("utf-8"), re.MULTILINE)
        return [*shlex.split(command[0]), project]


class WineMachine(LinuxMachine):
    """Debian 13's Wine, configured as a Chinese Windows whose pipes use code page 936."""

    suite, encoding, installer = "trixie", "cp936", "install.cmd"
    python, uninstaller = "runtime/python.exe", "setup/uninstall.cmd"
    locale = "zh_CN.UTF-8"

    def install_packages(self) -> None:
        """Install Wine, a Chinese locale and font, and the ICU forwarding DLL."""
        packages = ("wine", "wine64", "locales", "fontconfig", "fonts-wqy-microhei")
        install = ("apt-get", "install", "--yes", "--no-install-recommends", *packages)
        _run_quietly("chroot", self.root, *install, "binutils-mingw-w64-x86-64")
        _run_quietly("chroot", self.root, "localedef", "-i", "zh_CN", "-f", "UTF-8", self.locale)
        self._build_icu_forwarder()

    def _build_icu_forwarder(self) -> None:
        """Build a DLL that forwards to conda-forge's ICU, whose symbols have a version suffix."""
        directory = self.root / "icu"
        directory.mkdir()
        with tempfile.TemporaryDirectory() as temporary_directory:
            runtimes.create_conda_environment(Path(temporary_directory, "icu"), WINDOWS, "icu")
            for library in Path(temporary_directory).glob("icu/Library/bin/icu[ud][ct][0-9]*.dll"):
                version = library.stem[5:]
                shutil.copy(library, directory)
        exports = (f"{call} = icuuc{version}.{call}_{version}\n" for call in ICU_FUNCTIONS.split())
        (directory / "icuuc.def").write_text(f"EXPORTS\n{''.join(exports)}", "ascii")
        link = ("x86_64-w64-mingw32-ld", "--shared", "--entry=0", "-o", "/icu/icuuc.dll")
        _run_quietly("chroot", self.root, *link, "/icu/icuuc.def")

    def prepare_root(self) -> None:
        """Also create the Wine prefix, with the workarounds that Qt and NumPy need."""
        super().prepare_root()
        _run_quietly("mount", "-t", "sysfs", "-o", "ro", "sysfs", self.root / "sys")
        # Wine's C runtime lacks the complex numbers that numpy needs; the bundle has Microsoft's.
        overrides = "ucrtbase=n,b;winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d"
        self.environment |= {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides}
        self.start_process("wineboot", "--init", stderr=subprocess.DEVNULL).wait()
        system = self.home / ".wine/drive_c/windows/system32"
        for library in (self.root / "icu").glob("*.dll"):
            shutil.copy(library, system)
        # Given a colour profile, Qt makes a call that Wine lacks.
        runtimes.remove_paths(system, "spool/drivers/color/*.icm")

    @property
    def _app_data_directory(self) -> Path:
        return self.home / ".wine/drive_c/users" / USER_NAME / "AppData"

    @property
    def prefix(self) -> Path:
        """The default installation directory."""
        return self._app_data_directory / "Local/Programs/CastClaw"

    @property
    def menu_entry(self) -> Path:
        """The path of the Start menu shortcut."""
        return (
            self._app_data_directory / "Roaming/Microsoft/Windows/Start Menu/Programs/CastClaw.lnk"
        )

    def map_path(self, path: Path) -> str:
        """Return the host's `path` as a Windows path."""
        drive = self.home / ".wine/drive_c"
        letter, drive_root = ("C:/", drive) if path.is_relative_to(drive) else ("Z:/", self.root)
        return str(PureWindowsPath(letter, path.relative_to(drive_root)))

    def wrap_command(self, arguments: list[str]) -> list[str]:
        """Return the command line that runs `arguments` under Wine."""
        is_script = arguments[0] == "castclaw" or arguments[0].endswith(".cmd")
        return ["wine", *("cmd", "/c", "call") * is_script, *arguments]

    def get_open_command(self, project: Path) -> list[str | Path]:
        """Register the file type, and return the command that opens `project` by it."""
        # Windows merges a user's file types with the machine's by itself.
        self.start_process("reg", "copy", r"HKCU\Software\Classes", "HKCR", "/s", "/f").wait()
        return ["start", "/wait", project]


def _run_quietly(*command: str | Path) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if result.returncode:
        raise SystemExit(f"{command[0]} failed:\n{result.stdout.decode(errors='replace')[-2000:]}")
