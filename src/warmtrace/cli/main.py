"""The `warmtrace` command."""

import importlib
import sys

import click

from warmtrace.core.errors import InputError

# Each is defined in the module of the same name, which defers its slow imports.
COMMANDS = (
    *("app", "demo", "track", "detect", "inspect", "calibrate"),
    *("locate", "review", "export", "evaluate", "train"),
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"warmtrace.cli.{cmd_name}"), cmd_name)


@click.group(cls=_LazyGroup, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="warmtrace", message="%(package)s %(version)s")
def warmtrace() -> None:
    """Find people in thermal and visible drone footage, and say where they are."""


def main() -> None:
    try:
        warmtrace(prog_name="warmtrace")
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
