"""Recognizes the workflow engine that submitted an AWS Batch job, by its tags and names."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from nonstarter.aws.api_types import Job
from nonstarter.model import Engine

CANCEL_REASONS = (
    "job killed by nf",
    "cromwell abort called",
    "terminated by snakemake",
    "metaflow initiated job termination",
    "airflow executor received a sigterm",
    "terminated by miniwdl",
)


def recognize(job: Job) -> Engine | None:
    """Return the job's engine, or None if none is recognized."""
    definition = job.job_definition.rpartition("job-definition/")[2]
    return next(filter(None, (engine(job, definition) for engine in _ENGINES)), None)


def _metaflow(job: Job, _definition: str) -> Engine | None:
    marks = job.tags | {key: text for key, text in job.parameters.items() if isinstance(text, str)}
    if flow := marks.get("metaflow.flow_name"):
        run, step = marks.get("metaflow.run_id"), marks.get("metaflow.step_name")
        return Engine("metaflow", f"{flow}/{run}" if run else None, step or None)
    return None


def _nextflow(job: Job, definition: str) -> Engine | None:
    is_nextflow = (
        "nf-token" in job.parameters
        or definition.startswith("nf-")
        or any(".command.run" in word for command in job.commands for word in command)
        or "FUSION_WORK" in dict(job.variables)
    )
    if not is_nextflow:
        return None
    if on_seqera := re.fullmatch(r"tw-([A-Za-z0-9]+)-(.+)", job.job_name):
        return Engine("nextflow", on_seqera[1], on_seqera[2])
    return Engine("nextflow", step=job.job_name or None)


def _cromwell(job: Job, definition: str) -> Engine | None:
    run = job.tags.get("cromwell-root-workflow-id") or job.tags.get("cromwell-workflow-id")
    if run or definition.startswith("cromwell_"):
        return Engine("cromwell", run, job.job_name or None)
    return None


def _snakemake(job: Job, _definition: str) -> Engine | None:
    rule = re.fullmatch(r"snakejob-(.+)-[0-9a-f-]{36}", job.job_name)
    return Engine("snakemake", step=rule[1]) if rule else None


def _airflow(job: Job, _definition: str) -> Engine | None:
    if dict(job.variables).get("AIRFLOW_IS_EXECUTOR_CONTAINER", "").lower() != "true":
        return None
    match next(iter(job.commands), []):
        case ["airflow", "tasks", "run", dag, task, run, *_]:
            return Engine("airflow", f"{dag}/{run}", task)
        case [*_, "--json-string", workload]:
            return _airflow_workload(workload)
    return Engine("airflow")


def _airflow_workload(workload: str) -> Engine:
    """Read only the three ids from Airflow's workload, as it also holds a token."""
    with suppress(ValueError, RecursionError):
        match json.loads(workload):
            case {"ti": {"dag_id": str(dag), "run_id": str(run), "task_id": str(task)}}:
                return Engine("airflow", f"{dag}/{run}", task)
    return Engine("airflow")


def _miniwdl(job: Job, _definition: str) -> Engine | None:
    runs_it = any(command[:1] == ["miniwdl-run-s3upload"] for command in job.commands)
    if runs_it or job.job_name.startswith("miniwdl_run_"):
        return Engine("miniwdl", job.job_id)
    # The name's suffix alone would match too many other jobs. Only a run in Batch has a parent.
    parent = job.tags.get("AWS_BATCH_PARENT_JOB_ID")
    volumes = (mount.source_volume for each in job.containers for mount in each.mount_points)
    if not (parent or "file_io_root" in volumes):
        return None
    call = re.fullmatch(r"(.+?)(?:-try\d{1,4})?-[A-Za-z2-7]{8}", job.job_name)
    return Engine("miniwdl", parent, call[1]) if call else None


_ENGINES: tuple[Callable[[Job, str], Engine | None], ...] = (
    _metaflow,
    _nextflow,
    _cromwell,
    _snakemake,
    _airflow,
    _miniwdl,
)
