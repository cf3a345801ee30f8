"""Reads the errors in a job's logs, which alone say that a pull or a mount failed."""

import json
import os

from google.cloud.logging_v2.services.logging_service_v2 import LoggingServiceV2Client

from nonstarter.errors import Unavailable
from nonstarter.gcp.services import EMULATOR_VARIABLES, Service
from nonstarter.model import Observation

MAX_ENTRIES = 50


def errors_of(job: Observation) -> list[str]:
    """Return the job's last error entries, oldest first and unmasked. Raises Unavailable."""
    if (
        EMULATOR_VARIABLES["batch"] in os.environ
        and EMULATOR_VARIABLES["logging"] not in os.environ
    ):
        raise Unavailable("an emulated job has no logs in Cloud Logging")
    # Without a time, Logging searches all that it keeps, and may answer with an empty page.
    since = f' AND timestamp>="{job.created_at.isoformat()}"' if job.created_at else ""
    page = Service(LoggingServiceV2Client, "roles/logging.viewer").call(
        "list_log_entries",
        f"read the logs of {job.name}",
        resource_names=[f"projects/{job.ref.queue.account}"],
        filter=f'labels.job_uid={json.dumps(job.ref.id)} AND severity>="ERROR"{since}',
        order_by="timestamp desc",
        page_size=MAX_ENTRIES,
    )
    texts = (e.text_payload or (e.json_payload or {}).get("message") for e in page.entries)
    return [str(text) for text in texts if text][::-1]
