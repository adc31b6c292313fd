"""The settings of each platform that CastClaw is packaged for."""

from dataclasses import dataclass
from pathlib import Path

PYTHON_VERSION = (
    (Path(__file__).resolve().parents[1] / ".python-version").read_text("ascii").strip()
)


@dataclass(frozen=True)
class Target:
    """A platform's names in each packaging tool, and the contents of its runtime."""

    name: str
    conda_platform: str
    uv_platform: str
    wheel_platforms: tuple[str, ...]
    libraries: tuple[str, ...]
    """The conda-forge packages to install in addition to Python."""
    fonts: tuple[str, ...]
    """Debian font packages. Its Chinese font is a seventh of the size of conda-forge's."""
    wheels: tuple[str, ...]
    """The packages that the installer needs in addition to CastClaw's dependencies."""
    unused_patterns: tuple[str, ...]
    """Glob patterns of the files to remove from the runtime."""


LINUX = Target(
    name="linux",
    conda_platform="linux-64",
    uv_platform="x86_64-manylinux_2_34",
    wheel_platforms=(
        *(f"manylinux_2_{minor}_x86_64" for minor in range(34, 4, -1)),
        "manylinux2014_x86_64",
    ),
    libraries=(
        *("libstdcxx", "libgomp", "libegl", "libgl", "dbus", "fontconfig", "freetype", "libglib"),
        *("libxkbcommon", "xorg-libx11", "xcb-util-cursor", "xcb-util-wm", "xcb-util-keysyms"),
        "wayland",
    ),
    fonts=("fonts-dejavu-core", "fonts-wqy-microhei"),
    wheels=(),
    unused_patterns=(
        *(
            "include",
            "share",
            "man",
            "etc",
            "var",
            "libexec",
            "sbin",
            "compiler_compat",
            "x86_64-*",
        ),
        *("bin/[!p]*", "bin/p[!y]*", "bin/py[!t]*", "bin/python3*-config", "lib/python3.1"),
        # The executable links libpython statically. Readline is under the GPL.
        *("lib/libpython*", "lib/libreadline*", "lib/libhistory*", "lib/python*/*/readline.*"),
        *("lib/*.a", "lib/cmake", "lib/pkgconfig", "lib/terminfo", "lib/python*/idlelib"),
        *("lib/*tcl*", "lib/*tk*", "lib/tdbc*", "lib/thread*", "lib/sqlite3*"),
        *("lib/python*/tkinter", "lib/python*/*/_tkinter.*"),
    ),
)
WINDOWS = Target(
    name="windows",
    conda_platform="win-64",
    uv_platform="x86_64-pc-windows-msvc",
    wheel_platforms=("win_amd64",),
    libraries=(),
    fonts=(),
    wheels=("comtypes",),
    unused_patterns=(
        *("include", "libs", "share", "etc", "bin", "Scripts", "Tools", "**/*.pdb"),
        *("Library/include", "Library/lib", "Library/share", "Library/bin/*.exe"),
        *("Lib/idlelib", "Lib/test", "Lib/tkinter", "DLLs/_tkinter.*", "Library/bin/t*86*"),
        *("DLLs/instrumented", "DLLs/*test*"),
    ),
)
