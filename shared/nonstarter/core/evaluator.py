"""Decides what one observation of a job means, as a pure function.

`evaluate` reads the observation as triggers of the state machine in `lifecycle`, using the
thresholds in `timing`. Observations arrive late, twice and out of order, so none is ever an
error: one that shows nothing new changes nothing.
"""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from nonstarter.causes import Category, Cause
from nonstarter.causes.diagnosis import (
    CandidateCause,
    Diagnosis,
    is_still_proven,
    why_it_failed,
    why_it_is_silent,
    why_it_waits,
)
from nonstarter.core import event_builders
from nonstarter.core.lifecycle import Lifecycle, Trigger
from nonstarter.core.policy import Policy
from nonstarter.core.records import JobRecord, Suspicion, Verdict
from nonstarter.core.timing import allowed_wait, report_for, shared_due_at, waiting_since
from nonstarter.events import Event, Outcome
from nonstarter.model import FINISHED, WAITING, Missing, Observation, State
from nonstarter.util.durations import spelled_out
from nonstarter.util.times import earliest

# From the mildest kind of cause to the worst. A proof is worse than any.
ESCALATION = (Category.UNKNOWN, Category.CAPACITY, Category.CONFIGURATION)


class Decision(Struct, frozen=True):
    """The record to store, the events to publish, and when to look at the job again."""

    record: JobRecord | None
    events: tuple[Event, ...] = ()
    wake_at: datetime | None = None


def evaluate(
    record: JobRecord | None, seen: Observation | Missing, now: datetime, policy: Policy
) -> Decision:
    """Apply one observation to a job's record, which is None if the job has none."""
    life = Lifecycle(record, now)
    wake_at = _missing(life, policy) if isinstance(seen, Missing) else _observed(life, seen, policy)
    if isinstance(seen, Observation) and _is_overdue(seen, wake_at, now):
        _report(life, seen, policy)
        wake_at = None
    return Decision(life.record, life.events, wake_at)


def evaluate_if_unchanged(
    record: JobRecord | None, job: Observation, now: datetime, policy: Policy
) -> Decision | None:
    """Return what `evaluate` would if that leaves the record unchanged, and otherwise None.

    It is cheaper for a job that is due, as no verdict is put into words.
    """
    life = Lifecycle(record, now)
    wake_at = _observed(life, job, policy)
    is_unchanged = life.record == record and not _is_overdue(job, wake_at, now)
    return Decision(record, (), wake_at) if is_unchanged else None


def failed_unrun(job: Observation) -> bool:
    """Return whether the job failed without running, and needs an event of its own for that."""
    return job.state is State.FAILED and job.ran is False and not (job.echo or job.undecided)


def _observed(life: Lifecycle, job: Observation, policy: Policy) -> datetime | None:
    """Fire the triggers for a job that was found, and return when to look at it again."""
    before = life.record
    if before and _is_stale(job, before):
        return None
    if before and before.is_open and not job.undecided:
        _check_for_end_of_wait(life, before, job, policy)
    if failed_unrun(job):
        _failed(life, job, before.open_verdict if before else None, policy)
    elif job.state in WAITING:
        return _waiting(life, job, policy)
    elif job.undecided:
        life.fire(Trigger.UNDECIDED, _opened(life.record, job))
        return life.now
    return None


def _is_overdue(job: Observation, due_at: datetime | None, now: datetime) -> bool:
    return job.state in WAITING and due_at is not None and due_at <= now


def _is_stale(job: Observation, record: JobRecord) -> bool:
    """Return whether the record knows of something later: a failure, or another episode."""
    if record.has_failed:
        return True
    return job.state not in FINISHED and not job.summary and job.starts < record.episode


def _check_for_end_of_wait(
    life: Lifecycle, record: JobRecord, job: Observation, policy: Policy
) -> None:
    if job.starts > record.episode or job.state in (State.RUNNING, State.SUCCEEDED):
        outcome = Outcome.STARTED
    elif job.state in FINISHED:
        outcome = Outcome.FAILED if job.state is State.FAILED else Outcome.CANCELLED
    else:
        life.fire(Trigger.FOUND, replace(record, missing_since=None))
        return
    verdict = record.verdict and replace(
        record.verdict, job=event_builders.describe(job, policy.events.labels)
    )
    life.fire(Trigger.WAIT_ENDED, replace(record, verdict=verdict), outcome)


def _failed(life: Lifecycle, job: Observation, earlier: Verdict | None, policy: Policy) -> None:
    """Report a failure. One with no known cause keeps the cause that its wait was reported for."""
    candidate = why_it_failed(job, policy.catalogue)
    diagnosis = candidate.diagnosis(job, policy.catalogue)
    if earlier and candidate.category is Category.UNKNOWN and earlier.cause.code != candidate.code:
        diagnosis = Diagnosis(earlier.cause, earlier.evidence)
    described = event_builders.describe(job, policy.events.labels)
    verdict = event_builders.verdict(report_for(job, candidate), described, diagnosis, 0, life.now)
    verdict = replace(verdict, is_escalation=earlier is not None)
    life.fire(Trigger.FAILED_UNRUN, replace(_opened(life.record, job), verdict=verdict))


def _waiting(life: Lifecycle, job: Observation, policy: Policy) -> datetime | None:
    """Run a waiting job's clocks, and return when it is due."""
    record, candidate = _opened(life.record, job), why_it_waits(job, policy.catalogue)
    if record.verdict and not _supersedes(record.verdict.cause, candidate, job, policy):
        life.fire(Trigger.NO_NEW_CAUSE, replace(record, suspicion=None))
        return None

    suspicion = candidate and _suspicion(record.suspicion, candidate, life.now)
    since = suspicion.since if suspicion else job.since
    own = since and since + allowed_wait(job, candidate, policy)
    due_at = earliest(own, None if record.verdict else shared_due_at(job, candidate, policy))
    if not _is_overdue(job, due_at, life.now):
        trigger = Trigger.CAUSE_SEEN if suspicion else Trigger.NO_NEW_CAUSE
        life.fire(trigger, replace(record, suspicion=suspicion))
    return due_at


def _report(life: Lifecycle, job: Observation, policy: Policy) -> None:
    """Give an overdue job its verdict."""
    record = _opened(life.record, job)
    candidate = why_it_waits(job, policy.catalogue) or why_it_is_silent(job, policy.catalogue)
    threshold = spelled_out(allowed_wait(job, candidate, policy))
    candidate = replace(candidate, facts=candidate.facts | {"threshold": threshold})
    described = event_builders.describe(job, policy.events.labels)
    kind, diagnosis = report_for(job, candidate), candidate.diagnosis(job, policy.catalogue)
    verdict = event_builders.verdict(
        kind, described, diagnosis, record.episode, life.now, record.verdict
    )
    verdict = replace(verdict, waiting_since=waiting_since(job))
    life.fire(Trigger.OVERDUE, replace(record, suspicion=None, verdict=verdict))


def _missing(life: Lifecycle, policy: Policy) -> datetime | None:
    """Run the clock of a job that was not found, and return when it will count as vanished."""
    record = life.record
    if record is None or not record.is_open:
        return None
    verdict = record.verdict
    cause, labels = (verdict.cause.code, verdict.job.labels) if verdict else ("unknown", {})
    since = record.missing_since or life.now
    due_at = since + policy.timing.wait("vanished_after", record.ref.queue, cause, labels)
    if life.now < due_at:
        life.fire(Trigger.NOT_FOUND, replace(record, missing_since=since))
        return due_at
    life.fire(Trigger.VANISHED, record, Outcome.VANISHED)
    return None


def _supersedes(
    reported: Cause, candidate: CandidateCause | None, job: Observation, policy: Policy
) -> bool:
    """Return whether the cause is worse than the reported one, or replaces a lapsed proof."""
    is_short = candidate is not None and candidate.category is Category.CAPACITY
    if candidate and (candidate.proven or (reported.proven and is_short)):
        return not is_still_proven(reported, job, policy.catalogue)
    category = candidate.category if candidate else Category.UNKNOWN
    return ESCALATION.index(category) > ESCALATION.index(reported.category)


def _suspicion(last: Suspicion | None, candidate: CandidateCause, now: datetime) -> Suspicion:
    """Keep the clock within a category. Time with any cause counts towards a capacity cause's."""
    code, category = candidate.code, candidate.category
    if last is None:
        return Suspicion(code, now, category)
    if last.category is category or last.code == code:
        return last
    first_since = last.first_since or last.since
    if category is Category.CAPACITY:
        return Suspicion(code, first_since, category)
    return Suspicion(code, now, category, first_since)


def _opened(record: JobRecord | None, job: Observation) -> JobRecord:
    """Return the record if it is open, and otherwise a new one for the job's current episode."""
    if record and record.is_open:
        return record
    new = JobRecord(job.ref, job.created_at, max(job.starts, record.episode if record else 0))
    return replace(new, outcome=record.outcome, past_wait=record.past_wait) if record else new
