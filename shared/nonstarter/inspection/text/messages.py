"""Cuts the providers' messages out of one passage, by their markers."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from nonstarter.inspection.text.markers import Patterns, Source, markers
from nonstarter.inspection.text.passages import CONTINUED

_MAX_MESSAGE = 2_000
_MAX_LEAD = 400

_PREFIXES = (
    r"[\d:.,TZ/+-]{5,}+ |[A-Z][a-z]{2}-\d\d ",  # a time
    r"\[[^\]]*+\]:? ?|[A-Z]{4,7}:? (?:[\w.]++ - )?|[-~] ",  # a thread, a level or a logger
    r"(?:Caused by|Command error|\w++): (?=[\"'])|(?:Caused by|Command error): |[\"'\[]",
)
_PREFIX = re.compile(f"(?:{'|'.join(_PREFIXES)})*+")
_VALUE_BEGINS = re.compile(r"""\w\\*["']: ?\\*["']|\}\} """)
_GOES_ON = re.compile(r": | - |, description ")
_PROSE_AFTER = re.compile(r"""[`"']?[,.?]? [a-z]+\b|/\w""")
_PROSE_BEFORE = re.compile(r"""\b[a-z]{1,20} [a-z]{1,20} [`"']?(?:\w{1,20}:)?$""")
_IT_HAPPENED = re.compile(r"\b(?:fail(?:s|ed|ing)|stuck|[gG]etting|got|I get|seeing)\b[^.]{0,60}$")
_BARE_QUOTE = re.compile(r'(?<!\\)"')
_CLOSING_QUOTE = re.compile(r'(?<!\\)"(?= ?(?:[,}\]]|$))')
_ESCAPED_QUOTE = re.compile(r'\\++"')


class Said(NamedTuple):
    source: Source
    lead: str  # what comes before the message, which may name what it is about
    message: str


class _Mark(NamedTuple):
    source: Source
    start: int
    end: int | None = None  # of an error code that stands alone in a sentence


def messages(text: str, openings: Patterns[Source], phrases: Patterns[Source]) -> Iterator[Said]:
    """Yield a message for each opening in the passage or, if it has none, for its first phrase."""
    lower_case = text.lower()
    marks = _marks(openings, text, lower_case) or [
        mark if mark.end else mark._replace(start=_start_of_message(text, mark.start))
        for mark in _marks(phrases, text, lower_case)[:1]
    ]
    if not marks or any(_harmless().matches(text, lower_case)):
        return
    next_starts = (*(mark.start for mark in marks[1:]), len(text))
    for mark, next_start in zip(marks, next_starts, strict=True):
        lead = _lead(text, mark.start)
        end = min(mark.end or next_start, mark.start + _MAX_MESSAGE)
        yield Said(mark.source, lead, _unquoted(text[mark.start : end], lead))


def _marks(table: Patterns[Source], text: str, lower_case: str) -> list[_Mark]:
    """Return the markers in order. A code in a sentence counts only if that says it happened."""
    marks = []
    for source, found in table.matches(text, lower_case):
        start, end = found.span()
        is_a_bare_code = " " not in found[0] and not _GOES_ON.match(text, end)
        lead = _lead(text, start) if is_a_bare_code else ""
        if not (is_a_bare_code and (_PROSE_AFTER.match(text, end) or _PROSE_BEFORE.search(lead))):
            marks.append(_Mark(source, start))
        elif _IT_HAPPENED.search(lead):
            marks.append(_Mark(source, start, end))
    return sorted(marks, key=lambda mark: mark.start)


def _lead(text: str, start: int) -> str:
    return text[max(start - _MAX_LEAD, 0) : start]


def _start_of_message(text: str, phrase: int) -> int:
    """Return where the message that holds a phrase begins: after any prefix or opening quote."""
    if phrase > _MAX_LEAD or text.startswith(CONTINUED):
        return phrase  # an earlier cut could part a secret from its name
    lead = text[:phrase]
    if lead.count("`") % 2:
        return lead.rindex("`") + 1
    starts = (
        found.end() for found in (_PREFIX.match(lead), *_VALUE_BEGINS.finditer(lead)) if found
    )
    return max(starts)


@cache
def _harmless() -> Patterns[None]:
    return Patterns.of({None: markers().harmless})


def _unquoted(message: str, lead: str) -> str:
    """Cut a message where the string or the code span that holds it ends."""
    if lead.count("`") % 2:
        message = message.partition("`")[0]
    if len(_BARE_QUOTE.findall(lead)) % 2 or lead.endswith('"'):
        message = _CLOSING_QUOTE.split(message, 1)[0]
    return _ESCAPED_QUOTE.sub('"', message).strip()
