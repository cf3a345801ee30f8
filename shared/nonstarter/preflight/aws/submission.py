"""A job that is yet to be submitted, and the checks of its overrides and its platform."""

from msgspec import Struct

from nonstarter.model import Resources
from nonstarter.preflight.aws.account import Pool
from nonstarter.preflight.outcomes import Check, Outcome, doubtful, fine, never

_MAX_OVERRIDES = 8_192
_ADDED_BY_BATCH = 1_000  # a margin for its own variables, and the JSON around them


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


def checks(job: Submission, pool: Pool) -> dict[str, Check]:
    return {
        "overrides": lambda: _overrides(job.overrides) if job.overrides and pool.is_ecs else None,
        "platform": lambda: _platform(job, pool),
    }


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
