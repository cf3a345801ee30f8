"""Prints guard's own messages, among the command's."""

from contextlib import suppress

from nonstarter.cli.options import warn


def say(text: str) -> None:
    with suppress(OSError):  # keep guarding even if standard error is closed
        warn(f"nonstarter guard: {text}")
