import shutil
from pathlib import Path

import pytest

from tests.e2e.engines.clouds import Aws, Google
from tests.support.aws.moto import Moto
from tests.support.cli.clouds import serving

_NOWHERE = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A folder with the workflows, which is also the home. Any proxied call is refused."""
    shutil.copytree(Path(__file__).with_name("flows"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), _NOWHERE)
    direct = dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1")
    for name, value in (proxies | direct | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    return tmp_path


@pytest.fixture
def amazon(monkeypatch):
    yield from serving(Aws(), monkeypatch)


@pytest.fixture
def google(monkeypatch):
    yield from serving(Google(), monkeypatch)


@pytest.fixture(scope="session")
def s3():
    """The address of an S3 with one bucket, `bucket`."""
    with Moto() as moto:
        moto.session().client("s3", region_name="us-east-1").create_bucket(Bucket="bucket")
        yield moto.url


@pytest.fixture
def snakemake_storage(s3):
    return [
        *("--default-storage-provider", "s3", "--default-storage-prefix", "s3://bucket/snakemake"),
        *("--storage-s3-endpoint-url", s3, "--storage-s3-access-key", "testing"),
        *("--storage-s3-secret-key", "testing", "--jobs", "4"),
        *("--seconds-between-status-checks", "1"),
    ]
