"""The pairs of vCPUs and memory that Fargate offers."""

from collections.abc import Mapping, Sequence

from nonstarter.model import Resources


def _gib(first: int, last: int, step: int = 1) -> range:
    return range(first * 1024, last * 1024 + 1, step * 1024)


MEMORY_MIB: Mapping[float, Sequence[int]] = {
    0.25: (512, 1024, 2048),
    0.5: _gib(1, 4),
    1: _gib(2, 8),
    2: _gib(4, 16),
    4: _gib(8, 30),
    8: _gib(16, 60, 4),
    16: _gib(32, 120, 8),
    32: (60 * 1024, 120 * 1024, 244 * 1024),
}
"""By the number of vCPUs."""

NEXTFLOWS_VCPUS = (1, 2, 4, 8, 16)
"""The numbers of vCPUs that Nextflow rounds up to."""


def offers(size: Resources) -> bool:
    """Return whether some pair has whichever of the two amounts are given."""
    return any(
        size.vcpus in (None, vcpus) and (size.memory_mib is None or size.memory_mib in memory)
        for vcpus, memory in MEMORY_MIB.items()
    )
