"""Explains the jobs that one reference stands for, from the live cloud."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import click
from msgspec.structs import replace

from nonstarter.cli.live import explain_aws, explain_gcp
from nonstarter.cli.live.background import BackgroundReader
from nonstarter.cli.live.references import AwsJob, GoogleJob, JobSearch, Reference
from nonstarter.cli.live.save import ResponseRecorder
from nonstarter.cli.live.targets import AwsTarget, needing_extra
from nonstarter.core.policy import Policy
from nonstarter.inspection.explanation import Explained, ExplainResult
from nonstarter.ports import Listener, wall_clock


def explain_live(
    job: Reference, task: int | None, policy: Policy, timeout: timedelta, save: Path | None
) -> ExplainResult:
    """Read and explain a job, a task or a search's jobs. Save the records if `save` is given."""
    if isinstance(job, GoogleJob) and job.name.task is not None:
        if task not in (None, job.name.task):
            raise click.UsageError(f"the name is task {job.name.task}'s, and --task says {task}")
        task = job.name.task
    reader, recorder = BackgroundReader(job.target.cloud, timeout), ResponseRecorder(policy, task)
    explained: Explained = []

    def record(call: str, answer: object) -> None:
        reader.heartbeat()
        if save:
            recorder.record(call, answer)

    with needing_extra(job.target):
        explain_it = _explainer(job, task, policy)
    reader.run("Reading the job", [("", lambda: explained.extend(explain_it(record)))])
    now = wall_clock()
    if save and explained:
        recorder.save(save, [seen for seen, _ in explained], now)
    return ExplainResult(now, [explanation for _, explanation in explained], reader.errors.all)


def _explainer(job: Reference, task: int | None, policy: Policy) -> Callable[[Listener], Explained]:
    """Import the job's SDK, and return a function that connects and explains the job."""
    if isinstance(job, AwsJob):
        to_aws = job.target.connector()
        return lambda listener: explain_aws.one_job(to_aws(listener), job.id, task, policy)
    if isinstance(job, GoogleJob):
        name, to_google = replace(job.name, task=task), job.target.connector()
        return lambda listener: explain_gcp.one_job(to_google(listener), name, policy)
    return _searcher(job, policy)


def _searcher(search: JobSearch, policy: Policy) -> Callable[[Listener], Explained]:
    if isinstance(search.target, AwsTarget):
        to_aws = search.target.connector()
        return lambda listener: explain_aws.search(to_aws(listener), search.ids, policy)
    to_google = search.target.connector()
    return lambda listener: explain_gcp.search(to_google(listener), search.ids, policy)
