"""moto as a server on a thread of this process, so that no client needs one of AWS's addresses."""

import json
import logging
import re
from collections import Counter
from contextlib import nullcontext
from copy import copy
from io import BytesIO
from threading import Lock, Thread
from urllib.parse import parse_qs

from moto.dynamodb.models import Table
from moto.moto_api._internal.models import moto_api_backend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sqs.models import Queue, sqs_backends
from werkzeug.serving import make_server

from tests.support.aws.server import session_at


def _keeping_the_policy(set_attributes):
    """moto drops a queue's policy whenever another attribute is set, and SQS does not."""

    def keeping(queue, attributes, *args, **options):
        policy = getattr(queue, "_policy_json", None) and queue.policy
        kept = {"Policy": policy} if policy else {}
        return set_attributes(queue, kept | attributes, *args, **options)

    return keeping


def _backup(table, _memo):
    """Before a transaction moto copies every item, which takes seconds. A put changes none."""
    backup = copy(table)
    backup.items = copy(table.items)
    return backup


Queue._set_attributes = _keeping_the_policy(Queue._set_attributes)
Table.__deepcopy__ = _backup


class Moto:
    def __init__(self):
        self.calls = Counter()  # by (access key, action), such as ("testing", "sns:PublishBatch")
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._table_lock = Lock()
        self._http = make_server("127.0.0.1", 0, self._application, threaded=True)
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def session(self):
        return session_at(self.url)

    def reset(self):
        moto_api_backend.reset()
        self.calls.clear()

    def leave_queues_to_the_test(self):
        """moto would take each message itself, to run its function in Docker."""
        for account in sqs_backends.values():
            for region in account.values():
                for queue in region.queues.values():
                    queue.lambda_event_source_mappings.clear()

    def _application(self, environ, start_response):
        signed = re.search(r"=(\w+)/\d+/[\w-]+/(\w+)/aws4", environ.get("HTTP_AUTHORIZATION", ""))
        key, service = signed.groups() if signed else (None, None)
        self.calls[key, f"{service}:{_operation(environ)}"] += 1
        # DynamoDB makes each conditional write atomic, and moto does not.
        with self._table_lock if service == "dynamodb" else nullcontext():
            return self._moto(environ, start_response)


class Subscriber:
    """An SQS queue that listens to a topic or a bus."""

    def __init__(self, session, name="subscriber"):
        self._session = session
        self._sqs = session.client("sqs")
        self._name = name
        self.url = self._sqs.create_queue(QueueName=name)["QueueUrl"]
        described = self._sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["QueueArn"])
        self.arn = described["Attributes"]["QueueArn"]
        self._bodies = []

    def on_topic(self, topic_arn, **filter_policy):
        attributes = {"RawMessageDelivery": "true"}
        if filter_policy:
            attributes["FilterPolicy"] = json.dumps(filter_policy)
        self._session.client("sns").subscribe(
            TopicArn=topic_arn, Protocol="sqs", Endpoint=self.arn, Attributes=attributes
        )
        return self

    def on_bus(self, bus, pattern):
        events = self._session.client("events")
        events.put_rule(Name=self._name, EventBusName=bus, EventPattern=json.dumps(pattern))
        events.put_targets(
            Rule=self._name, EventBusName=bus, Targets=[{"Id": "queue", "Arn": self.arn}]
        )
        return self

    def bodies(self):
        """All that it has ever been sent."""
        while messages := receive(self._sqs, self.url, VisibilityTimeout=3_600):
            self._bodies += [message["Body"] for message in messages]
        return list(self._bodies)


def receive(sqs, url, **options):
    return sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, **options).get("Messages", [])


def _operation(environ):
    if target := environ.get("HTTP_X_AMZ_TARGET"):
        return target.rpartition(".")[2]
    if not environ.get("CONTENT_TYPE", "").startswith("application/x-www-form-urlencoded"):
        return environ["PATH_INFO"]
    form = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    environ["wsgi.input"] = BytesIO(form)
    return parse_qs(form.decode()).get("Action", [""])[0]
