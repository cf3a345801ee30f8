"""Judges each of a pipeline's processes in its queue, at every attempt."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from nonstarter.causes.fargate import NEXTFLOWS_VCPUS
from nonstarter.model import Resources
from nonstarter.preflight.amounts import brief
from nonstarter.preflight.aws.account import Account, JobQueue
from nonstarter.preflight.aws.queues import judge_job
from nonstarter.preflight.aws.submission import Submission
from nonstarter.preflight.nextflow.processes import Process, on_fargate
from nonstarter.preflight.outcomes import Outcome, Verdict, fine, never, not_checked, worst
from nonstarter.preflight.report import Subject, subject
from nonstarter.util.text import listed

_OF_THE_SIZE = ("size", "fargate")


def judge_pipeline(
    name: str, processes: Iterable[Process], queue: JobQueue, account: Account
) -> Subject:
    """Return a result for each process, and one more for what could not be evaluated of it."""
    outcomes = (
        (process.selector, outcome)
        for process in processes
        for outcome in _outcomes(process, queue, account)
    )
    return subject(name, queue.queue, outcomes)


def _outcomes(process: Process, queue: JobQueue, account: Account) -> Iterator[Outcome]:
    if process.queue is None:
        yield not_checked(f"{process.title} has no queue that is known before it runs.")
        return
    outcome = _first_fault(process, queue, account)
    if outcome.verdict is not Verdict.FINE or not process.unevaluated:
        yield outcome
    if process.unevaluated:
        settings = listed(process.unevaluated)
        yield not_checked(f"{process.title} has more than arithmetic in {settings}.")


def _first_fault(process: Process, queue: JobQueue, account: Account) -> Outcome:
    """Describe the first attempt that has the worst verdict."""
    judged = [_attempt(size, queue, account) for size in process.attempts]
    if not process.surely_retries:
        judged[1:] = [(size, outcome.as_a_doubt()) for size, outcome in judged[1:]]
    index = max(range(len(judged)), key=lambda i: judged[i][1].verdict.severity)
    size, outcome = judged[index]
    if outcome.verdict is Verdict.FINE:
        largest = brief(max((size for size, _ in judged), key=lambda s: s.memory_mib or 0))
        return fine(f"{process.title} fits at {_attempts(len(judged))} (at most {largest}).")
    if outcome.verdict is Verdict.NOT_CHECKED:
        return replace(outcome, summary=f"{process.title}: {outcome.summary}")
    fate = _fate(outcome.verdict, worst(earlier for _, earlier in judged[:index]), index)
    return replace(outcome, summary=f"{process.title} {fate} ({brief(size)}). {outcome.summary}")


def _fate(verdict: Verdict, until_then: Verdict, earlier_attempts: int) -> str:
    is_never = verdict is Verdict.NEVER
    if not earlier_attempts:
        return f"{'never starts' if is_never else 'may not start'} at attempt 1"
    before = (
        f"{'fits' if until_then is Verdict.FINE else 'may fit'} at {_attempts(earlier_attempts)}"
    )
    return (
        f"{before}, and {'never' if is_never else 'perhaps not'} at attempt {earlier_attempts + 1}"
    )


def _attempt(size: Resources, queue: JobQueue, account: Account) -> tuple[Resources, Outcome]:
    """Return what Nextflow submits, and its worst outcome. Doubts of the set-up are the audit's."""
    submitted = on_fargate(size) if any(pool.is_fargate for pool in queue.pools) else size
    if submitted is None:
        summary = f"Nextflow submits at most {max(NEXTFLOWS_VCPUS)} vCPUs to Fargate."
        return size, never("too_big_for_nextflow", summary)
    outcomes = (
        outcome
        for check, outcome in judge_job(Submission((submitted,)), queue, account)
        if check in _OF_THE_SIZE
        or outcome.verdict is Verdict.NEVER
        or _doubts_a_host(check, outcome)
    )
    return submitted, max(outcomes, key=lambda each: each.verdict.severity, default=fine(""))


def _doubts_a_host(check: str, outcome: Outcome) -> bool:
    return check in ("maxvCpus", "zones", "quota") and outcome.verdict is Verdict.DOUBTFUL


def _attempts(count: int) -> str:
    return {1: "attempt 1", 2: "attempts 1 and 2"}.get(count, f"attempts 1 to {count}")
