"""Answers for everything that `explain` is given, and joins the answers."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import click
from msgspec import Struct

from nonstarter.cli import stores
from nonstarter.cli.explaining.inputs import RecordsAndText
from nonstarter.cli.explaining.records import explain_files
from nonstarter.cli.explaining.stored import JobQuestion, with_tracking
from nonstarter.cli.explaining.texts import explain_texts, limits_reached, search_for
from nonstarter.cli.live.explain_job import explain_live
from nonstarter.cli.live.references import JobSearch, Reference, target_of
from nonstarter.cli.options import warn
from nonstarter.core.policy import Policy
from nonstarter.inspection.explanation import ExplainResult
from nonstarter.inspection.text.explanation import TextExplanation
from nonstarter.model import State
from nonstarter.ports import wall_clock
from nonstarter.settings import Settings


class Explainer(Struct, kw_only=True, dict=True):
    """The options of `explain`, which apply to each of its arguments."""

    settings: Settings
    task: int | None
    save: Path | None
    timeout: timedelta
    now: datetime | None
    store: stores.StoreName | None
    profile: str | None
    region: str | None
    project: str | None
    location: str | None

    def explain(
        self, inputs: RecordsAndText, jobs: Sequence[Reference | str]
    ) -> tuple[ExplainResult, list[TextExplanation]]:
        """Explain the recorded jobs, those that a log names and `jobs`, and then the texts."""
        recorded = explain_files(inputs.items, self._policy, self.now, self.task)
        logged = self._named_in_logs(inputs)
        asked = [self._of_job(job) for job in jobs]
        known = [job for part in (recorded, logged, *asked) for job in part.jobs]
        of_texts = explain_texts(inputs.transcripts, known, inputs.items, self._policy.catalogue)
        unsettled = [each for each in logged.jobs if each.job.state is not State.SUCCEEDED]
        doubts = [*logged.doubts, *limits_reached(inputs.transcripts)]
        logged = ExplainResult(logged.as_of, unsettled or logged.jobs, doubts)
        return self._joined([self._tracked(recorded), self._tracked(logged), *asked]), of_texts

    @cached_property
    def _policy(self) -> Policy:
        return self.settings.policy()

    def _from_the_cloud(self, job: Reference) -> ExplainResult:
        return explain_live(job, self.task, self._policy, self.timeout, self.save)

    def _named_in_logs(self, inputs: RecordsAndText) -> ExplainResult:
        options = self.profile, self.region, self.project, self.location
        search = inputs.transcripts and search_for(inputs.transcripts, target_of(*options))
        return self._from_the_cloud(search) if search else ExplainResult(wall_clock(), [], [])

    def _of_job(self, job: Reference | str) -> ExplainResult:
        """Answer with the store if there is one. Only one that an option names must be readable."""
        if isinstance(job, JobSearch):
            return self._tracked(self._from_the_cloud(job))
        question = JobQuestion(job, self.task, self.profile, self._from_the_cloud)
        if store := self.store or stores.in_settings(self.settings):
            store = store.signed_in(question.profile, question.region)
            try:
                with store.snapshot(self.settings, self.now) as snapshot:
                    return question.with_store(snapshot)
            except stores.UnreadableStore as failure:
                if self.store:
                    raise
                warn(f"The store that the settings name is left out: {failure.message}")
        if self.now:
            raise click.UsageError("--now is for files or a store: a JOB is judged as it is now")
        return question.without_store()

    def _tracked(self, result: ExplainResult) -> ExplainResult:
        if not (self.store and result.jobs):
            return result
        store = self.store.signed_in(self.profile, self.region)
        with store.snapshot(self.settings, self.now) as snapshot:
            return with_tracking(snapshot, result)

    def _joined(self, parts: Sequence[ExplainResult]) -> ExplainResult:
        """Join the results, with each job once, as of the latest that says anything."""
        jobs = {(each.job.id, each.task_index): each for part in parts for each in part.jobs}
        doubts = dict.fromkeys(doubt for part in parts for doubt in part.doubts)
        times = (part.as_of for part in parts if part.jobs or part.doubts)
        as_of = self.now or max(times, default=parts[0].as_of)
        return ExplainResult(as_of, list(jobs.values()), list(doubts))
