"""Monitors a run's jobs, warns of findings, and decides when to end the run."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from nonstarter.causes import Category
from nonstarter.cli.guarding.labels import not_protected
from nonstarter.cli.guarding.output import say
from nonstarter.cli.guarding.ownership import RUN_VARIABLE, Owner, Run, RunJobs
from nonstarter.cli.live.read_errors import ReadErrors
from nonstarter.cli.live.targets import Scanner, Target
from nonstarter.cli.output.jobs import show
from nonstarter.cli.output.page import Page, cause_line, words
from nonstarter.core.policy import Policy
from nonstarter.core.stop_rules import is_under_maintenance, may_end
from nonstarter.inspection.explanation import Answer
from nonstarter.inspection.queue_monitor import Finding, QueueMonitor
from nonstarter.model import Observation, Queue
from nonstarter.ports import Clock, wall_clock
from nonstarter.util.durations import format_duration

_MAX_WARNINGS = 20  # the command shares the terminal
_MAINTENANCE = "Guard does not end the command while a compute environment is disabled."


class RunMonitor:
    """Checks one run's jobs against the cloud."""

    def __init__(
        self,
        target: Target,
        run: Run,
        policy: Policy,
        idle_limit: timedelta,
        clock: Clock = wall_clock,
    ) -> None:
        self._target = target
        self._run = run
        self._policy = policy
        self._idle_limit = idle_limit
        self._clock = clock
        self._interval = timedelta()
        self._connection: tuple[Scanner, QueueMonitor] | None = None
        self._judged: set[str] = set()  # the ids of the failed jobs
        self._failure: Finding | None = None  # the run's latest configuration failure
        self._idle_since: datetime | None = None
        self._has_seen_jobs = False
        self._warned: set[object] = set()

    def watch(self, every: timedelta, was_suspended: Callable[[], bool]) -> None:
        """Check the run at intervals, and return once it must be ended."""
        self._interval = every
        while True:
            if was_suspended():  # the command was suspended too, so it was not idle
                self._idle_since = None
            if self.check():
                return
            time.sleep(every.total_seconds())

    def check(self) -> bool:
        """Check the run once. If it must be ended, print the verdict and return True."""
        errors, is_lost = ReadErrors(self._target.cloud), False
        with errors.listening(), errors.step():
            is_lost = self._is_lost(errors)
        if errors.failed and not is_lost:
            self._warn_once("failed", f"{errors.failed[0].rstrip('.')}. The command runs on.")
        if errors.skipped and not is_lost:
            self._warn_once("skipped", errors.skipped[0])
        return is_lost

    def _is_lost(self, errors: ReadErrors) -> bool:
        idle_since, self._idle_since = self._idle_since, None  # a failed check restarts the wait
        scanner, monitor = self._connected()
        for queue in scanner.chosen():
            with errors.step():
                if doomed := next(self._doomed(scanner, monitor, queue), None):
                    return self._give_up(doomed, "this job of the run will never start")
                self._note_failures(scanner, monitor, queue)
        if not self._has_seen_jobs:
            with errors.step():
                self._check_protection(scanner, monitor)
        if self._failure is None:
            return False
        if live := self._run_jobs(scanner).live():
            if any(_is_a_retry(job, self._failure.job) for job in live):
                self._failure = None
            return False
        self._idle_since = idle_since or self._clock()
        if self._clock() - self._idle_since < self._idle_limit:
            return False
        idle = format_duration(self._idle_limit)
        why = f"this job never ran, and no job of the run has been live for {idle}"
        return self._give_up(self._failure, why)

    def _connected(self) -> tuple[Scanner, QueueMonitor]:
        if self._connection is None:
            scanner = self._target.connector()(lambda *_: None)
            monitor = QueueMonitor(
                scanner,
                self._policy,
                investigate_after=None,
                clock=self._clock,
                interval=self._interval,
            )
            self._connection = scanner, monitor
        return self._connection

    def _doomed(self, scanner: Scanner, monitor: QueueMonitor, queue: Queue) -> Iterator[Finding]:
        """Yield the run's jobs that justify ending it, and warn of the other findings."""
        stuck = monitor.stuck(queue, monitor.view(queue))
        reported = [each for each in stuck if each.explanation.verdict is not Answer.SUSPECTED]
        owners = self._run_jobs(scanner).owners([each.job for each in reported])
        for finding, owner in zip(reported, owners, strict=True):
            if owner is Owner.THIS_RUN and self._may_end(finding, monitor):
                yield finding
            elif owner is not Owner.SOMEONE_ELSE or self._is_held_up(scanner, finding):
                self._warn(finding, owner)

    def _is_held_up(self, scanner: Scanner, finding: Finding) -> bool:
        return Owner.THIS_RUN in self._run_jobs(scanner).owners(finding.held_up)

    def _may_end(self, finding: Finding, monitor: QueueMonitor) -> bool:
        """Return whether the job is misconfigured and, when read again, may be ended."""
        cause = finding.explanation.cause
        if finding.explanation.verdict is not Answer.MISCONFIGURED or not cause:
            return False
        return any(
            may_end(job, cause.code, finding.job.starts, self._policy.catalogue)
            for job in monitor.read_again([finding.job])
        )

    def _note_failures(self, scanner: Scanner, monitor: QueueMonitor, queue: Queue) -> None:
        listed = scanner.failures(queue, self._run.earliest, only_new=True)
        new = [job for job in listed if job.ref.id not in self._judged]
        findings = monitor.failed(new)
        owners = self._run_jobs(scanner).owners([each.job for each in findings])
        self._judged.update(job.ref.id for job in new)
        for finding, owner in zip(findings, owners, strict=True):
            category = finding.explanation.cause and finding.explanation.cause.category
            if owner is not Owner.SOMEONE_ELSE and category is not Category.UPSTREAM:
                self._warn(finding, owner)
            if owner is Owner.THIS_RUN and category is Category.CONFIGURATION:
                self._failure = finding

    def _check_protection(self, scanner: Scanner, monitor: QueueMonitor) -> None:
        """Say so if the first jobs to appear are not known to be the run's."""
        new = self._run_jobs(scanner).new()
        unsure = new[Owner.UNSURE]
        if unsure and not new[Owner.THIS_RUN]:
            example = [*monitor.read_again(unsure[:1]), unsure[0]][0]
            self._warn_once("unprotected", not_protected(example, len(unsure)))
        self._has_seen_jobs = bool(unsure or new[Owner.THIS_RUN])

    def _run_jobs(self, scanner: Scanner) -> RunJobs:
        return RunJobs(scanner, self._run)

    def _warn(self, finding: Finding, owner: Owner) -> None:
        explanation = finding.explanation
        remark = {
            Owner.THIS_RUN: _MAINTENANCE if is_under_maintenance(finding.job) else "",
            Owner.UNSURE: f"It has no ${RUN_VARIABLE} label, so it may be someone else's.",
            Owner.SOMEONE_ELSE: "It is not this run's, but this run's jobs wait behind it.",
        }[owner]
        if explanation.cause and len(self._warned) < _MAX_WARNINGS:
            self._warn_once(
                (explanation.incident_key, explanation.verdict, owner),
                f"{words(explanation.verdict)}: job {explanation.job.name}: "
                f"{cause_line(explanation.cause)} {explanation.cause.fix} {remark}",
            )

    def _warn_once(self, topic: object, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            say(text)

    def _give_up(self, finding: Finding, why: str) -> bool:
        with suppress(OSError):
            page = Page(err=True)
            page.line()
            show(page, finding.explanation, self._clock())
            page.line()
            page.line(f"nonstarter guard: ending the command, because {why}.")
        return True


def _is_a_retry(job: Observation, failed: Observation) -> bool:
    """Return whether `job` resubmits `failed`, which shows that the engine saw the failure.

    Most engines give each attempt a new name, so the same step or the same image counts too.
    """
    is_later = job.created_at and failed.changed_at and job.created_at >= failed.changed_at
    return bool(is_later and _marks(job) & _marks(failed))


def _marks(job: Observation) -> set[str]:
    step = job.engine.step if job.engine else None
    return set(filter(None, (job.name, step, job.resources.image)))
