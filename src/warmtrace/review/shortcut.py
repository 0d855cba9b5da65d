"""A desktop shortcut that starts `warmtrace app`."""

import re
import shlex
import sys
from pathlib import Path

import platformdirs

from warmtrace.core.errors import InputError

_ARGUMENTS = "-P -m warmtrace app --browser"
_ICON_PATH = Path(__file__).with_name("static") / "icon.svg"


def create_desktop_shortcut() -> Path:
    desktop = platformdirs.user_desktop_path()
    if not desktop.is_dir():
        raise InputError(f"{desktop}: there is no desktop folder")
    file_name, content = build_shortcut(sys.platform, sys.executable)
    path = desktop / file_name
    path.write_text(content, "utf-8")
    path.chmod(0o755)
    return path


def build_shortcut(platform: str, executable: str) -> tuple[str, str]:
    """Return the shortcut's file name and content for a `sys.platform` value."""
    if platform == "win32":
        # Code page 65001 is UTF-8, for user names that are not ASCII.
        command = f'start "warmtrace" /min "{executable.replace("%", "%%")}" {_ARGUMENTS}'
        return "warmtrace.cmd", f"@chcp 65001 >nul\n@{command}\n"
    if platform == "darwin":
        return "warmtrace.command", f"#!/bin/sh\nexec {shlex.quote(executable)} {_ARGUMENTS}\n"
    # The Desktop Entry Specification escapes twice: for the quotes, and then as a string value.
    quoted = re.sub(r'(["`$\\])', r"\\\1", executable).replace("\\", "\\\\").replace("%", "%%")
    lines = [
        "[Desktop Entry]",
        "Type=Application",
        "Name=warmtrace",
        "Comment=Find people in drone footage",
        f'Exec="{quoted}" {_ARGUMENTS}',
        f"Icon={_ICON_PATH}",
        "Terminal=false",
    ]
    return "warmtrace.desktop", "\n".join(lines) + "\n"
