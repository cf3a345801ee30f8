"""Reads and caches the compute environments and instance types that serve each queue."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, TypeVar

from msgspec import Struct

from nonstarter.aws.clients import Clients
from nonstarter.aws.environments import (
    ComputeEnvironment,
    InstanceType,
    JobQueue,
    SchedulingPolicy,
    environments_of,
    machine_of,
)
from nonstarter.errors import Unavailable, parsing_response
from nonstarter.model import Environment, Machine, Queue
from nonstarter.util.iterables import batches
from nonstarter.util.parsing import convert

T = TypeVar("T")

_KEEP = timedelta(minutes=2)
_KEEP_MACHINES = timedelta(hours=1)
_KEEP_FAULT = timedelta(seconds=5)  # so that a hundred events do not each ask a throttled API
_VALUES_PER_FILTER = 100


class QueueEnvironments(Struct, frozen=True):
    """A queue's environments, and AWS's own descriptions of them by name."""

    environments: tuple[Environment, ...] = ()
    described: dict[str, ComputeEnvironment] = {}


class EnvironmentCache:
    """A short-lived cache of each queue's environments."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._environments: dict[Queue, tuple[datetime, QueueEnvironments]] = {}
        self._queues: tuple[datetime, list[JobQueue]] | None = None
        self._faults: dict[Queue, tuple[datetime, Unavailable]] = {}
        self._machines: dict[frozenset[str], tuple[datetime, dict[str, Machine]]] = {}

    def job_queues(self, **which: list[str]) -> Iterator[JobQueue]:
        found = self._clients.items("batch:DescribeJobQueues", "jobQueues", **which)
        return _parsed(found, JobQueue, "job queue")

    def all_queues(self, *, fresh: bool) -> list[JobQueue]:
        """Return every queue that holds Batch jobs."""
        now = self._clients.clock()
        if fresh or (queues := _unexpired(self._queues, now)) is None:
            queues = [queue for queue in self.job_queues() if queue.holds_batch_jobs]
            self._queues = now + _KEEP, queues
        return queues

    def get(self, queue: Queue, *, fresh: bool) -> QueueEnvironments:
        """Return the queue's environments, or none if the caller may not read them."""
        now = self._clients.clock()
        if not fresh and (cached := _unexpired(self._environments.get(queue), now)):
            return cached
        if fault := _unexpired(self._faults.get(queue), now):
            raise fault
        found = QueueEnvironments()
        try:
            with self._clients.if_allowed("reading compute environments"):
                found = self.read(queue, fresh=fresh)
        except Unavailable as error:
            self._faults[queue] = self._clients.clock() + _KEEP_FAULT, error
            raise
        self._environments[queue] = now + _KEEP, found
        return found

    def read(self, queue: Queue, *, fresh: bool) -> QueueEnvironments:
        """Read the queue's environments. Unlike `get`, it raises if they may not be read."""
        job_queue = next(self.job_queues(jobQueues=[queue.name]), None) if queue.name else None
        if job_queue is None or not job_queue.environment_names:
            return QueueEnvironments()
        found = self._clients.items(
            "batch:DescribeComputeEnvironments",
            "computeEnvironments",
            computeEnvironments=job_queue.environment_names,
        )
        pools = _parsed(found, ComputeEnvironment, "compute environment")
        described = {pool.compute_environment_name: pool for pool in pools}
        named = frozenset(name for pool in described.values() for name in pool.sized_types)
        machines = self._machines_of(named, fresh=fresh)
        environments = environments_of(job_queue, described, machines, self._policy_of(job_queue))
        return QueueEnvironments(environments, described)

    def _policy_of(self, queue: JobQueue) -> SchedulingPolicy | None:
        found = []
        if arn := queue.scheduling_policy_arn:
            with self._clients.if_allowed("allowing for a fair-share reservation"):
                answer = self._clients.call("batch:DescribeSchedulingPolicies", arns=[arn])
                found = answer.get("schedulingPolicies", [])
        return next(_parsed(found, SchedulingPolicy, "scheduling policy"), None)

    def _machines_of(self, named: frozenset[str], *, fresh: bool) -> dict[str, Machine]:
        now = self._clients.clock()
        if not fresh and (machines := _unexpired(self._machines.get(named), now)) is not None:
            return machines
        machines = {}
        with self._clients.if_allowed("comparing jobs with instance types"):
            machines = {machine.name: machine for machine in self.describe(named)}
            self._machines[named] = now + _KEEP_MACHINES, machines
        return machines

    def describe(self, named: Iterable[str]) -> Iterator[Machine]:
        # A filter skips an unknown type, whereas asking by name would fail the whole call.
        patterns = sorted(name if "." in name else f"{name}.*" for name in named)
        for some in batches(patterns, _VALUES_PER_FILTER):
            found = self._clients.items(
                "ec2:DescribeInstanceTypes",
                "InstanceTypes",
                Filters=[{"Name": "instance-type", "Values": some}],
            )
            yield from map(machine_of, _parsed(found, InstanceType, "instance type"))


def _unexpired(kept: tuple[datetime, T] | None, now: datetime) -> T | None:
    return kept[1] if kept and now < kept[0] else None


def _parsed(documents: Iterable[Any], shape: type[T], what: str) -> Iterator[T]:
    with parsing_response("AWS's response"):
        yield from (convert(document, shape, what) for document in documents)
