"""Checks what a job brings with it: its overrides, its platform and its image."""

import re

from msgspec import Struct

from nonstarter.model import Resources
from nonstarter.preflight.aws.account import Account, Image, Pool
from nonstarter.preflight.aws.placement import Placement
from nonstarter.preflight.outcomes import Check, Outcome, doubtful, fine, never, not_checked
from nonstarter.util.text import listed

_MAX_OVERRIDES = 8_192
_ADDED_BY_BATCH = 1_000  # a margin for its own variables, and the JSON around them
_ECR = re.compile(
    r"(\d{12})\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)"
    r"/([a-z0-9._/-]+)(?::([\w.-]+))?(?:@(sha256:[0-9a-f]{64}))?",
    re.ASCII,
)
_DOCKERS_NAMES = {"x86_64": "amd64"}


class OverrideLength(Struct, frozen=True):
    """How many characters a job's overrides of commands and variables take."""

    text: int  # their words, names and values alone
    as_json: int


class Submission(Struct, frozen=True):
    """A job that is yet to be submitted. What it does not state is None."""

    nodes: tuple[Resources, ...]  # one for each kind of node
    images: tuple[str, ...] = ()
    overrides: OverrideLength | None = None
    is_for_fargate: bool | None = None
    architecture: str | None = None  # that it asks Fargate for
    public_address: bool | None = None  # on Fargate


def checks(job: Submission, pool: Pool, account: Account) -> dict[str, Check]:
    found: dict[str, Check] = {
        "overrides": lambda: _overrides(job.overrides) if job.overrides and pool.is_ecs else None,
        "platform": lambda: _platform(job, pool),
    }
    for number, name in enumerate(job.images, 1):
        image, suffix = _ImageChecks(name, job, pool, account), f" {number}" * (number > 1)
        found |= {f"image{suffix}": image.exists, f"architecture{suffix}": image.architecture}
    return found


def _overrides(length: OverrideLength) -> Outcome:
    limit = f"of the {_MAX_OVERRIDES:,} characters that ECS allows"
    if length.text > _MAX_OVERRIDES:
        return never("long_overrides", f"The overrides take at least {length.text:,} {limit}.")
    summary = f"The overrides take {length.as_json:,} {limit}"
    if length.as_json + _ADDED_BY_BATCH > _MAX_OVERRIDES:
        return doubtful("long_overrides", f"{summary}, and Batch adds variables of its own.")
    return fine(f"{summary}.")


def _platform(job: Submission, pool: Pool) -> Outcome | None:
    if job.is_for_fargate in (None, pool.is_fargate):
        return None
    hosts, definition = ("on", "not") if pool.is_fargate else ("not on", "only")
    fact = f"jobs run {hosts} Fargate, and the job's definition is {definition} for Fargate"
    return never("wrong_platform", pool.says(fact))


class _ImageChecks:
    def __init__(self, name: str, job: Submission, pool: Pool, account: Account) -> None:
        self._name, self._job, self._pool, self._account = name, job, pool, account
        parts = _ECR.fullmatch(name)
        self._image = Image(parts[1], parts[2], parts[3], parts[4], parts[5]) if parts else None
        self._is_there = False

    def exists(self) -> Outcome:
        name, image = self._name, self._image
        if image is None:
            return not_checked(f"{name} is not in a private registry of ECR.")
        if self._account.has_image(image):
            self._is_there = True
            return fine(f"ECR has {name}.")
        prefixes = self._account.cached_prefixes(image)
        if any(each == "ROOT" or image.repository.startswith(f"{each}/") for each in prefixes):
            return not_checked(f"{name} is behind a pull-through cache, which has not fetched it.")
        return never("no_image", f"ECR has no {name}.", image=name)

    def architecture(self) -> Outcome | None:
        """Compare the image's builds with the hosts. `exists` must have run."""
        if not (self._image and self._is_there):
            return None  # asking a cache for it would make it fetch the image
        if not (hosts := self._hosts()):
            return not_checked(self._pool.says("the hosts' architecture is not known"))
        if not (builds := set(self._account.architectures(self._image))):
            return not_checked(f"{self._name} has no index, which would list its architectures.")
        summary = f"{self._name} is built for {listed(sorted(builds))}"
        if builds & hosts:
            return fine(f"{summary}.")
        summary += f", and the hosts of {self._pool.name} are {listed(sorted(hosts))}."
        return never("no_build", summary, image=self._name, platform=f"linux/{min(hosts)}")

    def _hosts(self) -> set[str]:
        names = {self._job.architecture}
        if not self._pool.is_fargate:
            machines = Placement(self._pool, self._account, Resources()).fitting
            names = {machine.architecture for machine in machines}
        return {_DOCKERS_NAMES.get(name, name) for name in names if name}
