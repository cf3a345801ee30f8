"""Normalizes a provider's message before it is matched."""

import re

from nonstarter.util.text import plain

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
)
_WORD = re.compile(r"""[^\s"']+""")
_NAME = re.compile(r"[^/]*/|arn:|[a-z0-9_-]+:[a-z0-9]")  # the last is image:tag
_ENVIRONMENT = re.compile(r"(?<=^Compute environment )\S+|(?<=In compute environment )\S+")
_PROVIDERS_OWN = re.compile(
    r"\W*(?:i/o|(?:(?:custom)?constraints|projects|global|(?:sub)?networks)/"
    r"|https://\w+\.googleapis\.com/compute/)",
    re.IGNORECASE,
)


def normalized(text: str) -> str:
    """Return the text on one line, with ASCII dashes and quotes."""
    return plain(text).translate(_TYPOGRAPHY)


def without_names(text: str) -> str:
    """Blank out paths, URLs, images, ARNs and an environment's name, lest they match a rule."""

    def blank(word: re.Match[str]) -> str:
        if not _NAME.match(word[0]) or _PROVIDERS_OWN.match(word[0]):
            return word[0]
        return "_:" if word[0].endswith(":") else "_"

    return _WORD.sub(blank, _ENVIRONMENT.sub("_", text))
