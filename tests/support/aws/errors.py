from dataclasses import dataclass


@dataclass
class AwsError(Exception):
    """An answer of the scripted AWS that is an error."""

    status: int
    code: str
    message: str
