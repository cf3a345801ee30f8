"""The `nonstarter` command."""

import io
import logging
import os
import sys
from importlib import import_module
from typing import Any

import click

# Each is a module in `commands` that holds a command of the same name.
COMMANDS = (
    *("check", "scan", "explain", "status", "history"),
    *("guard", "replay", "mute", "notify", "doctor"),
)
# As a shell reports SIGINT and SIGPIPE. Click would exit 1, which here means a finding.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    """Imports each command only when it is used, to keep start-up fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"nonstarter.cli.commands.{cmd_name}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        except BrokenPipeError:
            # Otherwise Python would flush the rest at exit, and print an error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_PIPE_CLOSED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nonstarter")
def main() -> None:
    """Tells you which AWS Batch and Google Cloud Batch jobs will never start, and why.

    \b
    Examples:
      nonstarter check aws --queue main --cpus 4 --memory 32GB
      nonstarter scan aws --region eu-west-1
      aws batch describe-jobs --jobs JOB_ID | nonstarter explain -
    """
    # The commands print their own errors, so log records are dropped.
    logging.getLogger("nonstarter").addHandler(logging.NullHandler())
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A job's name may have characters that the console cannot encode.
        sys.stdout.reconfigure(errors="replace")
