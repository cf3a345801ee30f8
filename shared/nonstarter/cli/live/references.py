"""Parses the ways in which people refer to a job: ids, names, ARNs, console URLs and hashes."""

import re
from urllib.parse import parse_qs, unquote

import click
from msgspec import Struct

from nonstarter.aws.observations import JOB_ID
from nonstarter.cli.live.targets import AwsTarget, GoogleTarget, Target
from nonstarter.gcp.names import ResourceName
from nonstarter.model import UNNAMED

ACCEPTED = (
    "explain takes a file, - for standard input, --text MESSAGE, or a job: its console URL, ARN or "
    "resource name; on AWS its id, or its name with --region; on Google its id or Nextflow's "
    "hash, with --project."
)

_AWS_ARN = re.compile(r"arn:[\w-]+:batch:([a-z0-9-]+):\d+:job/([\w:#-]+)", re.ASCII)
_ANY_ID = re.compile(r"[\w-]{1,128}([:#]\d+)?", re.ASCII)
_TASK_HASH = re.compile(r"(?:\[|gs://\S+/)?([0-9a-f]{2}/[0-9a-f]{6})[0-9a-f]{0,24}[\]/]?")
_AWS_CONSOLE = re.compile(
    r"(?:https://)?(?:[\w-]+\.)*?(?:(?P<region>[a-z]{2}(?:-[a-z]+)+-\d)\.)?"
    r"console\.(?:aws\.amazon\.com|amazonaws\.cn|amazonaws-us-gov\.com)/batch/"
    rf"[^?#]*\??(?P<query>[^#]*)#.*(?P<id>{JOB_ID}).*",
    re.ASCII,
)
_GOOGLE_CONSOLE = re.compile(
    r"(?:https://)?console\.cloud\.google\.com/batch/jobsDetail/regions/(?P<region>[\w-]+)"
    r"/jobs/(?P<id>[\w-]+)[^?]*\??(?P<query>[^#]*).*",
    re.ASCII,
)


class AwsJob(Struct, frozen=True):
    target: AwsTarget
    id: str  # or its name


class GoogleJob(Struct, frozen=True):
    target: GoogleTarget
    name: ResourceName
    uid: str | None = None  # if the job was asked for by that, as a name can be used again


class JobSearch(Struct, frozen=True):
    """The unfinished and failed jobs among some ids or, on Google, Nextflow's hashes."""

    target: Target
    ids: frozenset[str]


Reference = AwsJob | GoogleJob | JobSearch


def target_of(
    profile: str | None, region: str | None, project: str | None, location: str | None
) -> Target | None:
    """Return the account or project that the options name, if they name one."""
    if (profile or region) and (project or location):
        raise click.UsageError(
            "--profile and --region are AWS's, --project and --location Google's"
        )
    if project or location:
        return GoogleTarget(project, (location,) if location else ())
    return AwsTarget(profile, region) if profile or region else None


def parse_job(
    text: str, profile: str | None, region: str | None, project: str | None, location: str | None
) -> Reference | None:
    """Parse a reference to a job, or return None if `text` is not one."""
    text = text.strip().removeprefix("<").removesuffix(">")
    if arn := _AWS_ARN.fullmatch(text):
        return AwsJob(AwsTarget(profile, arn[1]), arn[2])
    if name := ResourceName.parse(text):
        return GoogleJob(GoogleTarget(name.project), name)
    if url := _AWS_CONSOLE.fullmatch(unquote(text)):
        stated = _parameter(url, "region") or url["region"]
        return AwsJob(AwsTarget(profile, stated or region), url["id"])
    if url := _GOOGLE_CONSOLE.fullmatch(unquote(text)):
        owner = GoogleTarget(_parameter(url, "project") or project)
        return GoogleJob(owner, ResourceName(UNNAMED, url["region"], url["id"]))
    task_hash = _TASK_HASH.fullmatch(text)
    if not (task_hash or _ANY_ID.fullmatch(text)):
        return None
    target = target_of(profile, region, project, location)
    if task_hash:
        return (
            JobSearch(target, frozenset({task_hash[1]}))
            if isinstance(target, GoogleTarget)
            else None
        )
    if isinstance(target, GoogleTarget):
        if location:
            return GoogleJob(GoogleTarget(project), ResourceName(UNNAMED, location, text))
        return JobSearch(target, frozenset({text}))
    is_aws = target or re.fullmatch(JOB_ID, text)
    return AwsJob(AwsTarget(profile, region), text) if is_aws else None


def _parameter(url: re.Match[str], name: str) -> str | None:
    values = parse_qs(url["query"]).get(name, ())
    return next(
        (value for value in values if re.fullmatch(r"[\w.:-]{1,128}", value, re.ASCII)), None
    )
