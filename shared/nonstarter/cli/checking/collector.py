"""Collects what `check` has judged, and why it could not judge the rest."""

from collections.abc import Iterator
from contextlib import contextmanager

from nonstarter.cli.live.read_errors import ReadErrors
from nonstarter.errors import BadRecord
from nonstarter.model import Cloud
from nonstarter.preflight.report import Report, Subject
from nonstarter.util.text import masked


class Collector:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._errors = ReadErrors(cloud)
        self.subjects: list[Subject] = []

    @contextmanager
    def step(self, name: str = "") -> Iterator[None]:
        """Collect an error in a file or a read, so that the rest is still judged."""
        try:
            with self._errors.step(name):
                yield
        except BadRecord as error:
            self._errors.failed.append(masked(f"{name or 'the job'}: {error}", 1_000))

    def report(self) -> Report:
        return Report(self._cloud, tuple(self.subjects), tuple(self._errors.all))
