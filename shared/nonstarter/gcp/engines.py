"""Recognizes the workflow engine that submitted a Google Batch job, by its labels and id."""

import re

from nonstarter.gcp.api_types import Job
from nonstarter.model import Engine

# Both capture the start of a task's hash, in the two parts in which Nextflow prints it.
_NEXTFLOW_ID = re.compile(r"nf-([0-9a-f]{2})([0-9a-f]{6})-\d{13}")
_WORK_DIRECTORY = re.compile(r"/([0-9a-f]{2})/([0-9a-f]{6})[0-9a-f]{24}\b")


def recognize(job_id: str, job: Job) -> Engine | None:
    """Return the job's engine, or None if none is recognized."""
    labels = job.labels
    if _is_cromwells(job):
        run = labels.get("cromwell-workflow-id", "").removeprefix("cromwell-")
        step = labels.get("wdl-call-alias") or labels.get("wdl-task-name")
        return Engine("cromwell", run or None, step)
    if "dsub-version" in labels:
        return Engine("dsub", labels.get("job-id"), labels.get("job-name"))
    if "snakemake-job" in labels:
        return Engine("snakemake", step=labels["snakemake-job"])
    return _nextflow(job_id, job)


def users_image(job: Job) -> str | None:
    """Return the image of the user's command. Cromwell and dsub begin with a helper's."""
    containers = [each for each in job.runnables if each.container.image_uri]
    if containers and (_is_cromwells(job) or "dsub-version" in job.labels):
        helper = containers[0].container.image_uri
        labelled = [each for each in containers if each.labels.get("tag") == "UserRunnable"]
        others = [e for e in containers if e.container.image_uri != helper and not e.background]
        containers = labelled or others or containers
    return containers[0].container.image_uri if containers else None


def _is_cromwells(job: Job) -> bool:
    return "cromwell-workflow-id" in job.labels or job.labels.get("submitter") == "cromwell"


def _nextflow(job_id: str, job: Job) -> Engine | None:
    """Recognize Nextflow by the job's id or, as `executor.jobName` can change that, its command."""
    task = _NEXTFLOW_ID.fullmatch(job_id)
    if task is None:
        marks = [word for command in job.commands for word in command if ".command.run" in word]
        marks += [value for name, value in job.variables if name == "FUSION_WORK"]
        if not marks:
            return None
        task = next(filter(None, map(_WORK_DIRECTORY.search, marks)), None)
    return Engine("nextflow", step=f"{task[1]}/{task[2]}" if task else None)
