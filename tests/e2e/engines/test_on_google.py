"""Real engines submit a job to a region in which the project's quota is 0."""

import re
import subprocess

from tests.e2e.engines.runs import (
    IN_THE_BACKGROUND,
    ON_LOOPBACK,
    assert_left_nothing_unmentioned,
    guarded,
    program,
)
from tests.support.cli.clouds import GOOGLE
from tests.support.cli.run import STUCK, invoke

LABEL = "nonstarter-run={run}"
DSUB = [
    *(program("dsub"), ON_LOOPBACK, "dsub.commands.dsub:main", "--provider", "google-batch"),
    *(*GOOGLE, "--user", "tester", "--logging", "gs://bucket/logs", "--name", "align_reads"),
    *("--image", "example/app:1", "--command", "echo aligned", "--poll-interval", "1"),
]


def test_dsub(google):
    err = guarded([*GOOGLE, "--expand"], [*DSUB, "--wait", "--label", LABEL])
    assert re.search(r"engine dsub, run \S+, step align-reads", err)
    [left] = google.live  # it has no handler for SIGINT
    assert_left_nothing_unmentioned(err, google)
    [explained] = invoke("explain", left, *GOOGLE, "--json").json["jobs"]
    assert explained["job"]["resources"]["image"] == "example/app:1"

    assert "`--location`" in explained["cause"]["fix"]
    elsewhere = [*DSUB, "--location", "us-central1"]
    subprocess.run(elsewhere, check=True, capture_output=True, timeout=STUCK)
    assert invoke("explain", google.created[-1].name).status == 0


def test_dsubs_job_is_cancelled_if_the_user_asks(google):
    err = guarded([*GOOGLE, "--own-new-jobs", "--cancel"], [*DSUB, "--wait"])
    assert (google.live, "cancelled 1 job that the command left" in err) == ([], True)


def test_snakemake_in_a_scripts_background(google, snakemake_storage):
    snakemake = [
        *(program("snakemake-gcp"), ON_LOOPBACK, "snakemake.cli:main", *snakemake_storage),
        *("--executor", "googlebatch", "--googlebatch-project", "example-project"),
        *("--googlebatch-region", "europe-north1", "--googlebatch-labels", LABEL),
    ]
    err = guarded([*GOOGLE, "--expand"], snakemake, **IN_THE_BACKGROUND)
    assert "engine snakemake, step align-reads" in err
    assert_left_nothing_unmentioned(err, google)
