"""The scripted clouds, with the calls that real engines make to submit and end jobs."""

import re
import time
from uuid import uuid4

from google.cloud import batch_v1
from google.longrunning.operations_pb2 import Operation
from google.protobuf.empty_pb2 import Empty

from tests.support import aws, gcp
from tests.support.aws.server import AwsServer
from tests.support.cli.clouds import BatchWithLocations

_STATE = batch_v1.JobStatus.State


class Aws(AwsServer):
    """One queue of c6id.large, in which every job stays RUNNABLE."""

    def __init__(self):
        super().__init__()
        self.add(*aws.fleet())

    @property
    def live(self):
        return [id for id, job in self.jobs.items() if job["status"] == "RUNNABLE"]

    def register_job_definition(self, request):
        answer = super().register_job_definition(request)
        self.definitions[answer["jobDefinitionName"]] |= {"status": "ACTIVE", "revision": 1}
        return answer | {
            "jobDefinitionArn": self._definition(request["jobDefinitionName"])["jobDefinitionArn"]
        }

    def deregister_job_definition(self, request):
        self._definition(request["jobDefinition"])["status"] = "INACTIVE"
        return {}

    def submit_job(self, request):
        """As on AWS, the tags of a definition do not reach its jobs."""
        definition = self._definition(request["jobDefinition"])
        job = aws.job(
            id=str(uuid4()),
            queue=request["jobQueue"].rpartition("/")[2],
            jobName=request["jobName"],
            createdAt=round(time.time() * 1_000),
            jobDefinition=definition["jobDefinitionArn"],
            parameters=request.get("parameters", {}),
            tags=request.get("tags", {}),
            container=_overridden(
                definition["containerProperties"], request.get("containerOverrides", {})
            ),
        )
        self.add(job)
        return {key: job[key] for key in ("jobArn", "jobName", "jobId")}

    def _definition(self, reference):
        return self.definitions[reference.rpartition("/")[2].partition(":")[0]]


def _overridden(container, overrides):
    merged = container | overrides
    for key, by in (("environment", "name"), ("resourceRequirements", "type")):
        entries = (*container.get(key, ()), *overrides.get(key, ()))
        merged[key] = list({entry[by]: entry for entry in entries}.values())
    return merged


class Google(BatchWithLocations):
    """Every job in europe-north1 meets a quota of 0."""

    def __init__(self):
        super().__init__()
        self.created = []
        writes = {
            "CreateJob": (batch_v1.CreateJobRequest, self._create),
            "DeleteJob": (batch_v1.DeleteJobRequest, self._delete),
        }
        self.add_service(self.service, writes)

    @property
    def live(self):
        waiting = (_STATE.QUEUED, _STATE.SCHEDULED)
        return [n.rpartition("/")[2] for n, j in self._jobs.items() if j.status.state in waiting]

    def _create(self, request):
        job = batch_v1.Job.pb()()
        job.CopyFrom(request.job)
        job.name, job.uid = f"{request.parent}/jobs/{request.job_id}", gcp.uid(request.job_id)
        job.task_groups[0].name = f"{job.name}/taskGroups/group0"
        job.create_time.GetCurrentTime()
        job.update_time.GetCurrentTime()
        job.status.state = _STATE.SCHEDULED.value
        texts = [f"Job state is set from QUEUED to SCHEDULED for job {job.name}."]
        if request.parent == gcp.BY_ID:
            texts.append(gcp.quota_error("CPUS", 0))
        for text in texts:
            job.status.status_events.add(description=text).event_time.GetCurrentTime()
        self._jobs[job.name] = job
        self.created.append(job)
        return job

    def _delete(self, request):
        self._found(self._jobs, request.name)
        self.remove({"name": request.name})
        operation = Operation(name="operations/delete", done=True)
        operation.response.Pack(Empty())
        return operation

    def _list_jobs(self, request):
        """dsub finds its jobs by their labels."""
        wanted = re.findall(r'labels\."?([\w-]+)"? ?= ?"([^"]*)"', request.filter)
        if not wanted:
            return super()._list_jobs(request)
        jobs = (
            job
            for job in self._jobs.values()
            if all((key, job.labels.get(key)) in wanted for key, _ in wanted)
        )
        return batch_v1.ListJobsResponse.pb()(jobs=jobs)
