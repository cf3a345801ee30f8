"""Deals with the jobs that an ended command has left, which would go on blocking their queue."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from nonstarter.cli.guarding.output import say
from nonstarter.cli.guarding.ownership import Run, RunJobs
from nonstarter.cli.live.read_errors import ReadErrors
from nonstarter.cli.live.targets import AwsTarget, Target
from nonstarter.model import OWN_CANCELLATION, Observation
from nonstarter.util.text import counted, plain

_REASON = f"{OWN_CANCELLATION}: guard ended its run"


def settle_leftovers(target: Target, run: Run, *, cancel: bool) -> None:
    """End the run's live jobs if `cancel`, and print a command for each that is left."""
    errors = ReadErrors(target.cloud)
    with errors.step():
        scanner = target.connector()(lambda *_: None)
        left = RunJobs(scanner, run).live()
    if errors.failed:
        say(f"jobs of the run may be left, as they cannot be listed: {errors.failed[0]}")
        return
    found = len(left)
    with errors.step():  # the first refusal would only repeat
        while cancel and left:
            scanner.end(left[-1], _REASON)
            left.pop()
    if found > len(left):
        say(f"cancelled {counted(found - len(left), 'job')} that the command left.")
    if errors.failed:
        say(errors.failed[0])
    if left:
        option = "" if cancel else " (--cancel does)"
        say(f"the command left {counted(len(left), 'job')}. To cancel{option}:")
        with suppress(OSError):
            click.echo("\n".join(_commands(target, left)), err=True)
    elif not found:
        say("no job of the run is left.")


def _commands(target: Target, jobs: Sequence[Observation]) -> Iterator[str]:
    for job in jobs:
        queue = job.ref.queue
        if isinstance(target, AwsTarget):
            words = ["aws", "batch", "terminate-job", "--region", queue.region]
            words += ["--profile", target.profile] if target.profile else []
            words += ["--job-id", job.ref.address, "--reason", _REASON]
        else:
            words = ["gcloud", "batch", "jobs", "cancel", job.name, "--location", queue.region]
            words += ["--project", queue.account]
        yield plain(f"{shlex.join(words)}  # {job.provider_state} {job.name}")
