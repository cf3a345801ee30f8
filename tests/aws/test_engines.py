import json

import pytest

from nonstarter.aws.observations import read_job
from nonstarter.model import Engine
from tests.support import aws

UUID = "0a1b2c3d-0a1b-4c2d-8e3f-0a1b2c3d4e5f"
AIRFLOW = {"AIRFLOW_IS_EXECUTOR_CONTAINER": "true"}
TASK = {"dag_id": "etl", "run_id": "monday", "task_id": "load"}


def engine_of(name="align", definition="app", command=(), variables=None, volume="a", **fields):
    environment = [{"name": key, "value": value} for key, value in (variables or {}).items()]
    container = {"command": list(command), "environment": environment}
    container["mountPoints"] = [{"sourceVolume": volume}]
    arn = f"{aws.ARN}:job-definition/{definition}:1"
    return read_job(aws.job(jobName=name, jobDefinition=arn, container=container, **fields)).engine


@pytest.mark.parametrize(
    "mark",
    [
        {"definition": "nf-ubuntu-22-04"},
        {"parameters": {"nf-token": "0a1b"}},
        {"command": ["bash", "-c", "aws s3 cp s3://bucket/ab/cdef/.command.run - | bash"]},
        {"variables": {"FUSION_WORK": "/fusion/s3/bucket/ab/cdef"}},
    ],
)
def test_nextflow_is_known_by_any_of_its_marks(mark):
    assert engine_of(**mark) == Engine("nextflow", step="align")


def test_seqera_platform_names_the_run():
    assert engine_of("tw-4Bi5xBK6-ALIGN_1", "nf-app") == Engine("nextflow", "4Bi5xBK6", "ALIGN_1")


def test_cromwell_names_its_root_workflow_when_it_tags():
    tags = {"cromwell-workflow-id": "child", "cromwell-root-workflow-id": "root"}
    assert engine_of(tags=tags) == Engine("cromwell", "root", "align")
    assert engine_of(definition="cromwell_ubuntu_0a1b") == Engine("cromwell", step="align")


def test_snakemake_names_its_rule_but_no_run():
    assert engine_of(f"snakejob-map-reads-{UUID}") == Engine("snakemake", step="map-reads")


def test_metaflow_gives_its_ids_and_not_its_token():
    marks = {"flow_name": "Train", "run_id": "7", "step_name": "fit", "production_token": "t"}
    parameters = {f"metaflow.{key}": value for key, value in marks.items()}
    assert engine_of(parameters=parameters) == Engine("metaflow", "Train/7", "fit")


@pytest.mark.parametrize(
    "command",
    [
        ["airflow", "tasks", "run", "etl", "load", "monday", "--local"],
        ["python", "--json-string", json.dumps({"token": aws.SECRET, "ti": TASK})],
    ],
)
def test_airflow_gives_its_ids_in_either_version(command):
    assert engine_of(command=command, variables=AIRFLOW) == Engine("airflow", "etl/monday", "load")


@pytest.mark.parametrize(
    "workload", ["{", "[" * 10_000, "[]", json.dumps({"ti": TASK | {"run_id": {"token": "t"}}})]
)
def test_an_odd_airflow_workload_gives_no_ids(workload):
    assert engine_of(command=["--json-string", workload], variables=AIRFLOW) == Engine("airflow")


def test_miniwdl_names_the_job_that_runs_the_workflow():
    parent = {"AWS_BATCH_PARENT_JOB_ID": UUID}
    assert engine_of("align-try2-mfrggzdf", tags=parent) == Engine("miniwdl", UUID, "align")
    assert engine_of("miniwdl_run_hello-mfrggzdf") == Engine("miniwdl", "job-1")
    assert engine_of(command=["miniwdl-run-s3upload"]) == Engine("miniwdl", "job-1")


def test_miniwdl_on_a_head_node_is_known_by_its_volume():
    assert engine_of("align-mfrggzdf", volume="file_io_root") == Engine("miniwdl", step="align")


@pytest.mark.parametrize(
    "lookalike",
    [
        {"name": "nightly-pipeline"},
        {"volume": "file_io_root"},
        {"name": "tw-report-daily"},
        {"name": "snakejob-of-my-own"},
        {"definition": "conf-nf-loader"},
        {"command": ["nextflow", "run", "main.nf"]},
        {"variables": {"BATCH_FILE_TYPE": "script", "BATCH_FILE_S3_URL": "s3://a/b"}},
        {"variables": {"AIRFLOW_IS_EXECUTOR_CONTAINER": "false"}},
        {"tags": {"AWS_BATCH_PARENT_JOB_ID": UUID}},
    ],
)
def test_a_job_that_only_resembles_an_engines_is_not_recognised(lookalike):
    assert engine_of(**lookalike) is None
