"""Judges the jobs that `check gcp` is asked about."""

from functools import cached_property

from nonstarter.cli.checking import files
from nonstarter.cli.checking.collector import Collector
from nonstarter.cli.inputs import name_of
from nonstarter.errors import BadRecord
from nonstarter.gcp.compute import GoogleProject
from nonstarter.gcp.job_specs import read_spec
from nonstarter.gcp.scanner import default_project
from nonstarter.preflight.gcp.jobs import judge_job
from nonstarter.preflight.gcp.project import JobSpec, region_of

_WANTED = "the JSON or YAML that `gcloud batch jobs submit` takes"


class GoogleChecker:
    """Adds a subject to `found` for each job."""

    def __init__(self, project: str | None, location: str | None, found: Collector) -> None:
        self._chosen_project, self._location, self._found = project, location, found

    def flags(self, job: JobSpec) -> None:
        with self._found.step():
            self._job("the job", job)

    def file(self, path: str) -> None:
        name = name_of(path)
        with self._found.step(name):
            for document in files.documents_in(files.text_of(path), _WANTED):
                with self._found.step(name):
                    self._job(f"the job in {name}", read_spec(document))

    def _job(self, name: str, job: JobSpec) -> None:
        if not (location := self._location or next(map(region_of, job.allowed), None)):
            raise BadRecord("it names no location: add --location")
        self._found.subjects.append(judge_job(name, job, self._project_id, location, self._project))

    @cached_property
    def _project_id(self) -> str:
        return self._chosen_project or default_project()

    @cached_property
    def _project(self) -> GoogleProject:
        return GoogleProject(self._project_id)
