"""Reads any text once, in bounded memory, and keeps what it says about starting jobs."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct, field

from nonstarter.inspection.text.job_ids import JobId, job_ids, may_name_a_job
from nonstarter.inspection.text.markers import Patterns, Sign, Source, markers
from nonstarter.inspection.text.messages import messages
from nonstarter.inspection.text.passages import Passage, passages
from nonstarter.model import Cloud
from nonstarter.util.iterables import batches

MAX_JOBS = 10_000
MAX_QUOTES = 2_000

_MAX_JOBS_OF_A_QUOTE = 50
_PASSAGES_AT_ONCE = 200

_UNIQUE_PART = re.compile(r"[0-9a-f][0-9a-f-]{7,}+")  # of ids, instances and digests

T = TypeVar("T")


class Subject(Struct, eq=False):
    """A job that a stretch of the text is about, and the signs of how far it got."""

    job: JobId | None = None
    signs: set[Sign] = field(default_factory=set)


class Quote(Struct, eq=False):
    """A provider's message, unmasked, with the jobs of which it was said."""

    source: Source
    text: str
    lead: str  # what comes before it in its passage, which may name what it is about
    line: int
    subjects: deque[Subject] = field(default_factory=lambda: deque(maxlen=_MAX_JOBS_OF_A_QUOTE))

    @property
    def unrefuted(self) -> list[Subject]:
        """Its jobs that the text does not show to have got past it."""
        return [each for each in self.subjects if each.signs.isdisjoint(self.source.refuted_by)]


class Transcript(Struct):
    """What a text says about starting jobs. Of a long one, only the latest is kept."""

    quotes: dict[str, Quote] = {}
    jobs: dict[str, Subject] = {}  # by id
    signs: set[Sign] = field(default_factory=set)
    engines: set[str] = field(default_factory=set)
    clouds: set[Cloud] = field(default_factory=set)
    is_whole: bool = True


class _Tables(NamedTuple):
    openings: Patterns[Source]
    phrases: Patterns[Source]
    signs: Patterns[Sign]
    headings: Patterns[None]

    @property
    def are_needed(self) -> bool:
        return any(table.entries for table in self)

    def narrowed_to(self, lower_case: str) -> "_Tables":
        tables: list[Any] = [table.narrowed_to(lower_case) for table in self]
        return _Tables(*tables)


def read(chunks: Iterable[str]) -> Transcript:
    """Read a text that comes in chunks."""
    transcript, subject = Transcript(), Subject()
    for some in batches(passages(chunks), _PASSAGES_AT_ONCE):
        # Most of a log matches nothing, which is cheaper to find out for many passages at once.
        lower_case = "\n".join(passage.text for passage in some).lower()
        tables = _tables().narrowed_to(lower_case)
        transcript.engines.update(_named(markers().engines, lower_case))
        transcript.clouds.update(_named(markers().clouds, lower_case))
        for passage in some if tables.are_needed or may_name_a_job(lower_case) else ():
            subject = _take(passage, subject, transcript, tables)
    return transcript


def _named(table: Mapping[T, Sequence[str]], lower_case: str) -> Iterator[T]:
    return (key for key, words in table.items() if any(word in lower_case for word in words))


@cache
def _tables() -> _Tables:
    data = markers()
    return _Tables(
        openings=Patterns.of({source: source.openings for source in data.sources.values()}),
        phrases=Patterns.of({source: source.phrases for source in data.sources.values()}),
        signs=Patterns.of(data.signs, re.NOFLAG),
        headings=Patterns.of({None: data.headings}),
    )


def _take(passage: Passage, subject: Subject, transcript: Transcript, tables: _Tables) -> Subject:
    """Add one passage to the transcript, and return the job that the text is now about."""
    text, lower_case = passage.text, passage.text.lower()
    if any(tables.headings.matches(text, lower_case)):
        subject = Subject()
    for job in job_ids(text):
        subject = _subject(job, subject, transcript)
    for sign, _ in tables.signs.matches(text, lower_case):
        subject.signs.add(sign)
        transcript.signs.add(sign)
    for source, lead, message in messages(text, tables.openings, tables.phrases):
        key = _UNIQUE_PART.sub("", message)
        quote = transcript.quotes.pop(key, None) or Quote(source, message, lead, passage.line)
        if subject not in quote.subjects:
            quote.subjects.append(subject)
        _put(transcript, transcript.quotes, key, quote, MAX_QUOTES)
    return subject


def _subject(job: JobId, current: Subject, transcript: Transcript) -> Subject:
    """Return the job's subject. A new id names the current one if that has none yet."""
    subject = transcript.jobs.pop(job.id, None) or (Subject() if current.job else current)
    subject.job = job if job.region else subject.job or job
    _put(transcript, transcript.jobs, job.id, subject, MAX_JOBS)
    return subject


def _put(transcript: Transcript, table: dict[str, Any], key: str, value: Any, limit: int) -> None:
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
        transcript.is_whole = False
