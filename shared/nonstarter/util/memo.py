"""Remembers a method's answers and failures, so that nothing is asked of a cloud twice."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from nonstarter.errors import Unavailable

Method = TypeVar("Method", bound=Callable[..., Any])


def remembered(method: Method) -> Method:
    """Like `functools.cache`, for the life of one object, and of an Unavailable too."""

    @wraps(method)
    def remembering(self: object, *arguments: object, **named: object) -> object:
        answers = vars(self).setdefault("_remembered", {})
        if (key := (method, arguments, *named.items())) not in answers:
            try:
                answers[key] = method(self, *arguments, **named)
            except Unavailable as error:
                answers[key] = error
        if isinstance(answers[key], Unavailable):
            raise answers[key]
        return answers[key]

    return cast(Method, remembering)
