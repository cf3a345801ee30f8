"""Whether a queue is full, so that its head only waits for running jobs to end."""

from collections.abc import Sequence
from math import ceil

from nonstarter.causes import Catalogue, proofs
from nonstarter.causes.diagnosis import causes_in_clues, clues_show_a_fault
from nonstarter.core.probe import Probe
from nonstarter.model import Environment, Observation, Resources, Usage

_BUNDLE_SIZES = (2, 4, 8, 16, 32)  # in vCPUs; larger types are no powers of two
_BUNDLE_MIB_PER_VCPU = 8_192  # that of its roomiest families
_LEAST_MIB_PER_VCPU = 2_048  # that of its leanest
_LITTLE = 0.5  # of the environments' vCPUs, and of their memory


def is_full(head: Observation, probe: Probe) -> bool:
    """Return whether every environment that could hold the head is at its limit and doing work.

    A wait for a consumable resource that is in use counts too. If the environments or the
    resource may not be read, any running job makes the queue count as full.
    """
    if any(each.replenishable for each in head.consumables if each.is_short):
        return True
    is_unread = not head.environments or any(each.available is None for each in head.consumables)
    if is_unread and probe.is_in_use(None):
        return True
    return is_at_its_limit(head, probe) and all(map(probe.is_in_use, _suitable(head)))


def is_at_its_limit(job: Observation, probe: Probe | None = None) -> bool:
    """Return whether no environment that could hold the job can add an instance for it.

    Where there is no `desiredvCpus`, running jobs count, which takes a `probe`. An environment
    whose limit or use is unknown has room.
    """
    pools = _suitable(job)
    if not pools or any(pool.max_vcpus is None for pool in pools):
        return False
    shares = probe.usage().shares if probe and any(p.reserved_percent for p in pools) else 1

    def most_with_room(pool: Environment) -> float:
        reserved = (pool.reserved_percent / 100) ** shares
        return (pool.max_vcpus or 0) * (1 - reserved) - _vcpus_to_add(job.resources, pool)

    if any(p.desired_vcpus <= most_with_room(p) for p in pools if p.desired_vcpus is not None):
        return False
    # AWS counts use by queue and not by environment, so these are judged together.
    serverless = [pool for pool in pools if pool.desired_vcpus is None]
    return not serverless or bool(
        probe and _usage(serverless, probe).vcpus > sum(map(most_with_room, serverless))
    )


def overrules_full(head: Observation, probe: Probe, catalogue: Catalogue) -> bool:
    """Return whether the clues show hosts that never joined, or failed launches and little work."""
    if any(cause.code == "agent_unreachable" for cause in causes_in_clues(head, catalogue)):
        return True
    return clues_show_a_fault(head, catalogue) and _runs_little(_suitable(head), probe)


def _suitable(job: Observation) -> list[Environment]:
    needed = ceil((job.resources.vcpus or 1) * (job.resources.nodes or 1))
    return [
        pool
        for pool in job.environments
        if pool.fault is None
        and not proofs.is_capped(pool, needed)
        and proofs.may_hold(pool, job.resources)
    ]


def _vcpus_to_add(node: Resources, pool: Environment) -> float:
    """Return the fewest vCPUs by which the environment must grow to take the job."""
    asked = node.vcpus or 1
    sizes: list[float] = [machine.vcpus for machine in proofs.fitting(node, pool.known_machines)]
    if pool.bundle and not node.gpus:
        least = max(asked, (node.memory_mib or 0) / _BUNDLE_MIB_PER_VCPU)
        sizes.append(next((size for size in _BUNDLE_SIZES if size >= least), least))
    return min(sizes, default=asked) * (node.nodes or 1)


def _runs_little(pools: Sequence[Environment], probe: Probe) -> bool:
    wanted = sum(pool.desired_vcpus or 0 for pool in pools)
    machines = (machine for pool in pools for machine in pool.known_machines)
    mib_per_vcpu = min((m.memory_mib / m.vcpus for m in machines), default=_LEAST_MIB_PER_VCPU)
    used = _usage(pools, probe, exact=True)
    return max(used.vcpus, used.memory_mib / mib_per_vcpu) < wanted * _LITTLE


def _usage(pools: Sequence[Environment], probe: Probe, *, exact: bool = False) -> Usage:
    queues = dict.fromkeys(queue for pool in pools for queue in probe.sharing(pool))
    usages = [probe.usage(queue, exact=exact) for queue in queues]
    return Usage(sum(each.vcpus for each in usages), sum(each.memory_mib for each in usages))
