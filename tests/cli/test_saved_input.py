"""A record gives the clean file's verdict however it was saved, or else a complaint."""

import json
import re
from datetime import UTC, datetime, timedelta, timezone

import pytest
import yaml

from tests.support import aws, gcp
from tests.support.replaying import replayed, run
from tests.support.spellings import pascal_cased, snake_cased

RECORDS = {"aws": {"jobs": [aws.failed_to_start()]}, "gcp": gcp.missing_gpu()}
DEEP = json.loads('{"a":' * 99 + "1" + "}" * 99)
PROMPT = "PS C:\\work> aws batch describe-jobs\n"


def pretty(record):
    return json.dumps(record, indent=4)


def with_times(spell):
    """Saves a record with each of its times respelt."""

    def respelt(found):
        value = json.loads(found[2])
        if isinstance(value, int):
            value = datetime.fromtimestamp(value / 1_000, UTC).isoformat()
        return found[1] + json.dumps(spell(datetime.fromisoformat(value)))

    return lambda record: re.sub(r'((?:At|Time)": )(\d+|"[^"]+")', respelt, pretty(record))


SAVED = {
    "pretty": pretty,
    "byte-order mark": lambda record: pretty(record).encode("utf-8-sig"),
    "PowerShell": lambda record: (PROMPT + pretty(record)).replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda record: "\n\n" + pretty(record).replace("\n", "\n\n"),
    "twice in a row": lambda record: pretty(record) * 2,
    "in an array": lambda record: pretty([record]),
    "YAML": lambda record: "$ gcloud batch jobs describe j\n" + yaml.safe_dump(record),
    "indented YAML": lambda record: re.sub("(?m)^", "    ", yaml.safe_dump(record)),
    "with a deep unknown field": lambda record: pretty(record | {"new": DEEP}),
    "PascalCase": lambda record: pretty(pascal_cased(record)),
    "snake_case": lambda record: pretty(snake_cased(record)),
    "numeric enums": lambda record: pretty(record).replace('"state": "FAILED"', '"state": 5'),
    "milliseconds": with_times(lambda at: round(at.timestamp() * 1_000)),
    "seconds": with_times(lambda at: at.timestamp()),
    "seconds as text": with_times(lambda at: str(at.timestamp())),
    "nine digits": with_times(
        lambda at: at.isoformat(timespec="microseconds").replace("+", "000+")
    ),
    "another zone": with_times(lambda at: str(at.astimezone(timezone(timedelta(hours=-7))))),
}


@pytest.mark.parametrize("cloud", RECORDS)
@pytest.mark.parametrize("form", SAVED)
def test_a_saved_record_gives_the_clean_files_verdict(cloud, form):
    clean, saved = json.dumps(RECORDS[cloud]), SAVED[form](RECORDS[cloud])
    assert replayed(saved) == replayed(clean) != []
    explained = run("explain", "-", given=saved)
    assert (explained.exit_code, explained.output) == (1, run("explain", "-", given=clean).output)


@pytest.mark.parametrize("command", ["explain", "replay"])
@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("", "1: there is no job, event or notification in it"),
        (PROMPT, "1: there is no job, event or notification in it"),
        ('{"jobs": []}', "1: there is no job, event or notification in it"),
        (PROMPT + pretty(aws.job())[:-9], "2: this JSON record stops short"),
        (str(aws.job()), "1: bad JSON: expecting property name enclosed in double quotes"),
        ("uid: a\nstatus: {state: FAILED\n", "1: bad YAML"),
        (b"\x1f\x8b\x08\x00\xff", "1: this record has bytes that are neither"),
        (pretty(aws.job(createdAt=-1)), "1: createdAt is not a time: -1"),
        (pretty({"\x1b[2J": aws.SECRET}), "1: not a Batch job, event or notification"),
    ],
    ids=lambda value: value[:30],
)
def test_anything_else_is_refused_with_its_line_and_cause(command, given, complaint):
    result = run(command, "-", given=given)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"standard input:{complaint}")
    assert "\x1b" not in result.output
    assert aws.SECRET not in result.output


def test_a_healthy_job_beside_a_bad_record_is_no_clean_bill():
    assert run("explain", "-", given=pretty(aws.running(1))).exit_code == 0
    assert run("explain", "-", given=pretty(aws.running(1)) + "{").exit_code == 2


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("JOBS\t1772442000000\tFAILED", "1: this is neither a JSON object nor YAML"),
        ("\nERROR: not found", "2: not a Batch job, event or notification"),
        (aws.TOO_BIG, "1: this is neither a JSON object nor YAML"),
    ],
)
def test_replay_takes_no_text(given, complaint):
    result = run("replay", "-", given=given)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"standard input:{complaint}")
