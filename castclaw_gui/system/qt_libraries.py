"""Detects missing system libraries before Qt loads, because Qt aborts on one."""

import ctypes
import os
import sys

from castclaw_gui.system.errors import InvalidInputError

LibraryPackages = dict[str, tuple[str, str]]
"""Each library's package in Debian or Ubuntu, and in Fedora."""

DRAWING_LIBRARIES: LibraryPackages = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libX11.so.6": ("libx11-6", "libX11"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libfreetype.so.6": ("libfreetype6", "freetype"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libgthread-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libz.so.1": ("zlib1g", "zlib"),
    "libzstd.so.1": ("libzstd1", "libzstd"),
}
X11_LIBRARIES: LibraryPackages = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-render.so.0": ("libxcb-render0", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-shm.so.0": ("libxcb-shm0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
}
WAYLAND_LIBRARIES: LibraryPackages = {
    "libwayland-client.so.0": ("libwayland-client0", "libwayland-client"),
    "libwayland-cursor.so.0": ("libwayland-cursor0", "libwayland-cursor"),
}
HEADLESS_ARGUMENTS = ("-platform", "offscreen") if sys.platform == "linux" else ()
"""Qt's arguments for a PDF. Elsewhere the native plugin needs no display, and alone has fonts."""


def ensure_libraries(needs_window: bool) -> None:
    """Raise `InvalidInputError`, with the install command, if a library is missing.

    With `needs_window`, check the window's libraries; otherwise only those that a PDF needs.
    """
    if sys.platform != "linux":
        return
    required = DRAWING_LIBRARIES | (_get_platform_libraries() if needs_window else {})
    missing = [packages for library, packages in required.items() if not _can_load_library(library)]
    if missing:
        debian, fedora = (" ".join(dict.fromkeys(names)) for names in zip(*missing, strict=True))
        raise InvalidInputError(
            f"{'The window' if needs_window else 'A PDF'} needs system libraries that are missing:"
            " run"
            f" `sudo apt install {debian}` on Debian or Ubuntu, or `sudo dnf install {fedora}` on"
            " Fedora."
        )


def _get_platform_libraries() -> LibraryPackages:
    """Return the libraries of the platform plugin that Qt tries first."""
    default_name = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    name = os.environ.get("QT_QPA_PLATFORM") or default_name
    return (
        X11_LIBRARIES
        if name.startswith("xcb")
        else WAYLAND_LIBRARIES
        if name.startswith("wayland")
        else {}
    )


def _can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
