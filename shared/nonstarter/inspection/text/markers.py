"""Loads the patterns that mark a provider's message in any text, and the rules for refusals."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nonstarter.causes import Rule
from nonstarter.causes.catalogue import builtin, with_phrases
from nonstarter.causes.keywords import keywords
from nonstarter.model import Cloud

_DATA = Path(__file__).parent / "data"

T = TypeVar("T")


class Sign(StrEnum):
    """Something in a text that shows how far a job got."""

    STARTED = "started"  # it reached RUNNING
    EXIT_CODE = "exit_code"
    EXITED = "exited"  # its container ran
    DOCKER_FAILED = "docker_failed"
    HOST_LOST = "host_lost"  # before or after it started


RAN = frozenset({Sign.STARTED, Sign.EXIT_CODE, Sign.EXITED})


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of a cloud that says why jobs do not start."""

    cloud: Cloud | None = None
    openings: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    refuted_by: frozenset[Sign] = frozenset()
    is_refusal: bool = False
    caveat: str  # what its message alone cannot show
    command: str | None = None  # what would show that, if looking the job up would not

    @property
    def follows_running(self) -> bool:
        """Whether it speaks of a job that has reached RUNNING, whose container has yet to start."""
        return bool(self.refuted_by) and Sign.STARTED not in self.refuted_by


class Refusals(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of refusals.toml."""

    rules: tuple[Rule, ...]
    fallback: Rule  # for what no other rule knows, the catalogue's included


class Markers(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of markers.toml."""

    harmless: tuple[str, ...]
    headings: tuple[str, ...]
    signs: dict[Sign, tuple[str, ...]]
    engines: dict[str, tuple[str, ...]]
    clouds: dict[Cloud, tuple[str, ...]]
    sources: dict[str, Source]


class Patterns(Struct, Generic[T], frozen=True):
    """Patterns that each stand for something, with the keywords of which a match has one."""

    entries: tuple[tuple[T, re.Pattern[str], tuple[str, ...]], ...]

    @classmethod
    def of(cls, table: Mapping[T, Iterable[str]], flags: int = re.IGNORECASE) -> "Patterns[T]":
        pairs = ((meaning, each) for meaning, patterns in table.items() for each in patterns)
        return cls(tuple((meaning, re.compile(p, flags), keywords(p)) for meaning, p in pairs))

    def narrowed_to(self, lower_case: str) -> "Patterns[T]":
        """Keep only the patterns and keywords that a text, or any part of it, may match."""
        found = ((m, p, tuple(k for k in words if k in lower_case)) for m, p, words in self.entries)
        return Patterns(tuple(entry for entry in found if entry[2]))

    def matches(self, text: str, lower_case: str) -> Iterator[tuple[T, re.Match[str]]]:
        for meaning, pattern, words in self.entries:
            if any(map(lower_case.__contains__, words)):
                yield from ((meaning, found) for found in pattern.finditer(text))


@cache
def refusals() -> Refusals:
    data = _loaded("refusals.toml")
    for rule in data["rules"]:
        rule["fix"] = with_phrases(rule["fix"], builtin().phrases)
    return msgspec.convert(data, Refusals)


@cache
def markers() -> Markers:
    data = msgspec.convert(_loaded("markers.toml"), Markers)
    return replace(data, sources={name: _completed(each) for name, each in data.sources.items()})


def _completed(source: Source) -> Source:
    rules = (r for r in refusals().rules if source.is_refusal and r.cloud is source.cloud)
    return replace(source, phrases=tuple(chain(source.phrases, (str(r.match[0]) for r in rules))))


def _loaded(name: str) -> dict[str, Any]:
    return tomllib.loads((_DATA / name).read_text("utf-8"))
