"""Explains jobs with a deployment's store: from the cloud if it can, or else from their records."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from nonstarter.cli.live.references import ACCEPTED, AwsJob, GoogleJob
from nonstarter.cli.live.targets import AwsTarget, GoogleTarget, MissingExtra
from nonstarter.cli.options import Failure
from nonstarter.core.records import JobRecord
from nonstarter.gcp.names import ResourceName
from nonstarter.inspection.explanation import ExplainResult, Explanation
from nonstarter.model import Cloud
from nonstarter.queries import job_records
from nonstarter.queries.snapshot import Snapshot
from nonstarter.queries.tracking import from_record, tracked
from nonstarter.storage.repository import RETENTION

Job = AwsJob | GoogleJob

_NO_RECORD = (
    "The deployment has no record of it either. It keeps only the jobs that it suspected or "
    f"reported, for {RETENTION.days} days."
)


class JobQuestion(Struct, frozen=True):
    """A question about one job. `subject` is text if it is an id that only a store can place."""

    subject: Job | str
    task: int | None
    profile: str | None
    ask_the_cloud: Callable[[Job], ExplainResult]

    @property
    def region(self) -> str | None:
        return self.subject.target.region if isinstance(self.subject, AwsJob) else None

    def without_store(self) -> ExplainResult:
        if isinstance(self.subject, str):
            raise Failure(f"there is no file {self.subject}. {ACCEPTED}")
        return self.ask_the_cloud(self.subject)

    def with_store(self, snapshot: Snapshot) -> ExplainResult:
        """Explain the job, even if the cloud has forgotten it or cannot be read."""
        job = self._placed(snapshot)
        live = self._from_the_cloud(job, snapshot.now)
        if live.jobs:
            return with_tracking(snapshot, live)
        if (record := _record_of(snapshot, job, self.task)) is None:
            return replace(live, doubts=[*live.doubts, _NO_RECORD])
        remembered = from_record(record, " ".join(live.doubts))
        return with_tracking(snapshot, ExplainResult(live.as_of, [remembered], []))

    def _placed(self, snapshot: Snapshot) -> Job:
        """Return the job with its project or region, from the store if the user gave none."""
        job = self.subject
        if isinstance(job, str):
            return self._recorded(snapshot, job)
        if isinstance(job, GoogleJob) or job.target.region:
            return job
        regions = (queue.region for queue in snapshot.known.queues if queue.cloud is Cloud.AWS)
        return replace(job, target=replace(job.target, region=next(regions, None)))

    def _recorded(self, snapshot: Snapshot, job_id: str) -> Job:
        for cloud in Cloud:
            if record := job_records.by_id(snapshot, cloud, job_id).record:
                if name := ResourceName.parse(record.ref.address):
                    return GoogleJob(GoogleTarget(name.project), name, job_id)
                return AwsJob(AwsTarget(self.profile, record.ref.queue.region), job_id)
        raise Failure(f"there is no file {job_id}, and no record with that id. {ACCEPTED}")

    def _from_the_cloud(self, job: Job, now: datetime) -> ExplainResult:
        try:
            live = self.ask_the_cloud(job)
        except MissingExtra as failure:
            return ExplainResult(now, [], [failure.message])
        # A task's uid begins with its job's.
        uid = job.uid if isinstance(job, GoogleJob) else None
        if uid and not all(uid.startswith(each.job.id) for each in live.jobs):
            return ExplainResult(now, [], ["its name now belongs to another job."])
        return live


def with_tracking(snapshot: Snapshot, result: ExplainResult) -> ExplainResult:
    """Add the deployment's records to each explanation."""
    jobs: list[Explanation] = [tracked(snapshot, each) for each in result.jobs]
    return replace(result, jobs=jobs, doubts=[*result.doubts, *dict.fromkeys(snapshot.doubts)])


def _record_of(snapshot: Snapshot, job: Job, task: int | None) -> JobRecord | None:
    if isinstance(job, AwsJob):
        job_id = job.id if task is None else f"{job.id}:{task}"
        return job_records.by_id(snapshot, Cloud.AWS, job_id).record
    if job.uid:
        return job_records.by_id(snapshot, Cloud.GCP, job.uid).record
    name = replace(job.name, project=job.target.project or job.name.project)
    of_task = replace(name, task=name.task if task is None else task)
    found = (job_records.by_name(snapshot, each) for each in dict.fromkeys((of_task, name.job)))
    return next(filter(None, found), None)
