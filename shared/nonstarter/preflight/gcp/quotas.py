"""Checks that one VM is within the project's quotas. One that is not listed is unknown."""

import re
from collections.abc import Mapping

from nonstarter.causes import proofs
from nonstarter.model import Message, Quota
from nonstarter.preflight.gcp.machines import Machines
from nonstarter.preflight.gcp.project import JobSpec, Limit, Project
from nonstarter.preflight.outcomes import Check, Outcome, fine, not_checked, proven

_GENERAL_SERIES = ("n1", "e2", "f1", "g1", "custom")  # which share the quota CPUS
_CPU_FAMILIES = "CPUS-PER-VM-FAMILY-per-project-region", "vm_family"
_GPU_FAMILIES = "GPUS-PER-GPU-FAMILY-per-project-region", "gpu_family"


class Quotas:
    def __init__(self, job: JobSpec, region: str, machines: Machines, project: Project) -> None:
        self._job, self._region, self._machines, self._project = job, region, machines, project

    def checks(self) -> dict[str, Check]:
        return {
            "cpu quota": self._cpus,
            "gpu quota": self._gpus,
            "global cpu quota": lambda: self._global("CPUS_ALL_REGIONS", self._vcpus()),
            "global gpu quota": lambda: self._global("GPUS_ALL_REGIONS", self._gpu()[1]),
        }

    def _cpus(self) -> Outcome | None:
        if not (wanted := self._vcpus()):
            return None
        series = (self._job.resources.machine_type or "").partition("-")[0]
        metric = "CPUS" if series in _GENERAL_SERIES else f"{series.upper()}_CPUS"
        return self._regional(metric, "PREEMPTIBLE_CPUS", (*_CPU_FAMILIES, series.upper()), wanted)

    def _gpus(self) -> Outcome | None:
        name, wanted = self._gpu()
        if not name:
            return None
        model = name.replace("-tesla", "").replace("-", "_").upper()
        family = re.sub(r"_\d+GB", "", model) if "A100" not in model else model
        metric = f"{model}_GPUS"
        return self._regional(
            metric, f"PREEMPTIBLE_{family}_GPUS", (*_GPU_FAMILIES, family), wanted
        )

    def _vcpus(self) -> int:
        """Return the machine's vCPUs. A type with GPUs built in may need no quota for them."""
        offer = self._machines.offer()
        return offer.vcpus if offer and not offer.gpus else 0

    def _gpu(self) -> tuple[str | None, int]:
        asked = self._job.resources
        if asked.gpu_type:
            return asked.gpu_type, asked.gpus or 1
        offer = self._machines.offer()
        return (offer.gpu_type, offer.gpus) if offer else (None, 0)

    def _regional(
        self, metric: str, for_spot: str, family: tuple[str, str, str], wanted: int
    ) -> Outcome:
        quotas, scope = self._project.region(self._region).quotas, f"in {self._region}"
        spot = quotas.get(for_spot) if self._job.is_spot else None
        if spot and spot.limit >= wanted:
            return _compared(for_spot, spot, wanted, scope)
        # Without a preemptible quota, Spot uses the ordinary one.
        ordinary = quotas.get(metric)
        if ordinary is None:
            ordinary = self._project.family_quota(*family, self._region)
            metric = f"{family[0].partition('-per-')[0].replace('-', '_')} for {family[2]}"
        if ordinary is None or (self._job.is_spot and not spot and ordinary.limit < wanted):
            missing = metric if ordinary is None else for_spot
            return not_checked(f"Google lists no quota {missing} {scope}, so it is not known.")
        return _compared(metric, ordinary, wanted, scope)

    def _global(self, metric: str, wanted: int) -> Outcome | None:
        """Compare a global quota, which many projects do not have."""
        quotas: Mapping[str, Limit] = self._project.global_quotas() if wanted else {}
        return _compared(metric, quotas[metric], wanted, "globally") if metric in quotas else None


def _compared(name: str, quota: Limit, wanted: int, scope: str) -> Outcome:
    if quota.limit < 0:
        return fine(f"Quota {name} has no limit {scope}.")
    summary = f"Quota {name} is {quota.limit:,.10g} {scope}, and a VM needs {wanted:,}."
    if proof := proofs.quota_too_low(Message(summary, quotas=(Quota(name, quota.limit, wanted),))):
        proof.facts["quota_scope"] = scope
        return proven(proof)
    is_used_up = quota.usage + wanted > quota.limit
    return fine(summary + f" The job may wait, as {quota.usage:,.10g} are in use." * is_used_up)
