"""Starts an engine whose Google clients have no endpoint option, with clients for a local server.

python on_loopback.py MODULE:FUNCTION ARGUMENT...
"""

import importlib
import os
import sys
from types import SimpleNamespace

import google.auth
import grpc
from google.auth.credentials import AnonymousCredentials
from google.cloud import batch_v1
from google.cloud.batch_v1.services.batch_service.transports import BatchServiceGrpcTransport

address, client_class = os.environ["BATCH_EMULATOR_HOST"], batch_v1.BatchServiceClient
assert address.startswith("127.0.0.1:")


def local_client():
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    return client_class(transport=BatchServiceGrpcTransport(channel=channel))


google.auth.default = lambda *_, **__: (AnonymousCredentials(), "example-project")
batch_v1.BatchServiceClient = local_client
module, function = sys.argv.pop(1).split(":")
if module.startswith("snakemake"):  # it reads a job's logs when that ends
    no_logs = SimpleNamespace(logger=lambda _: SimpleNamespace(list_entries=lambda **_: []))
    importlib.import_module("google.cloud.logging").Client = lambda **_: no_logs
sys.argv[0] = module.partition(".")[0]
sys.exit(getattr(importlib.import_module(module), function)())
