import pytest

from nonstarter.gcp.observations import read_job
from nonstarter.model import Engine
from tests.support import gcp

WORK = "/mnt/disks/bucket/work/ec/5343d7" + "0a1b2c3d" * 3


def engine_of(id="custom", labels=None, **runnable):
    groups = [{"taskSpec": {"runnables": [runnable]}}]
    return read_job(gcp.job(id=id, labels=labels, taskGroups=groups)).engine


@pytest.mark.parametrize(
    "mark",
    [
        {"id": "nf-ec5343d7-1772442000000"},
        {"container": {"commands": ["/bin/bash", "-c", f"/bin/bash {WORK}/.command.run | tee"]}},
        {"script": {"text": f"bash {WORK}/.command.run"}},
        {"environment": {"variables": {"FUSION_WORK": WORK}}},
    ],
)
def test_nextflow_is_known_by_its_id_or_by_how_it_launches_a_task(mark):
    assert engine_of(**mark) == Engine("nextflow", step="ec/5343d7")


def test_a_nextflow_array_has_no_one_task_to_name():
    assert engine_of(script={"text": "bash $nxf_array_task_dir/.command.run"}) == Engine("nextflow")


@pytest.mark.parametrize(
    ("labels", "engine"),
    [
        (
            {"cromwell-workflow-id": "cromwell-0a1b", "wdl-task-name": "align"},
            Engine("cromwell", "0a1b", "align"),
        ),
        (
            {"submitter": "cromwell", "wdl-task-name": "align", "wdl-call-alias": "again"},
            Engine("cromwell", step="again"),
        ),
        ({"dsub-version": "v0-5", "job-id": "a--7", "job-name": "a"}, Engine("dsub", "a--7", "a")),
        ({"snakemake-job": "map-reads"}, Engine("snakemake", step="map-reads")),
    ],
)
def test_the_other_engines_are_known_by_their_labels(labels, engine):
    assert engine_of(labels=labels) == engine


@pytest.mark.parametrize(
    "lookalike",
    [
        {"id": "nf-head-1772442000000"},
        {"id": "align-0a1b2c"},
        {"labels": {"job-id": "7", "job-name": "align", "submitter": "alice"}},
        {"script": {"text": f"nextflow run main.nf -w {WORK}"}},
    ],
)
def test_a_job_that_only_resembles_an_engines_is_not_recognised(lookalike):
    assert engine_of(**lookalike) is None


def running(image, **fields):
    return {"container": {"imageUri": image}, **fields}


HELPER, OWN = running("cloud-sdk:slim"), running("example/app:1")
MONITOR = running("monitor:1", background=True)


@pytest.mark.parametrize(
    ("labels", "runnables", "image"),
    [
        ({"dsub-version": "v0"}, [HELPER, HELPER, OWN, HELPER], "example/app:1"),
        ({"dsub-version": "v0"}, [HELPER, HELPER], "cloud-sdk:slim"),
        ({"submitter": "cromwell"}, [HELPER, MONITOR, OWN], "example/app:1"),
        (
            {"submitter": "cromwell"},
            [HELPER, running("localizer:1"), OWN | {"labels": {"tag": "UserRunnable"}}],
            "example/app:1",
        ),
        ({}, [{"script": {"text": "true"}}, HELPER, OWN], "cloud-sdk:slim"),
        ({"submitter": "cromwell"}, [], None),
    ],
)
def test_the_image_is_the_users_and_not_an_engines_helper(labels, runnables, image):
    record = gcp.job(labels=labels, taskGroups=[{"taskSpec": {"runnables": runnables}}])
    assert read_job(record).resources.image == image
