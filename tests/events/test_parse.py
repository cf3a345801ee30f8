import base64
import gc
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nonstarter.events import BadEvent, IncidentOpened, UnknownEventType, parse
from tests.support.notify.events import example, examples


def sns(text):
    return {"Type": "Notification", "MessageId": "1", "Message": text}


def bus(text):
    return {"detail-type": "nonstarter.incident.opened", "source": "x", "detail": json.loads(text)}


def pubsub(text, encode=base64.b64encode):
    attributes = {"type": "nonstarter.incident.opened"}
    return {"data": encode(text.encode()).decode(), "attributes": attributes, "messageId": "1"}


WRAPPINGS = {
    "dict": json.loads,
    "text": str,
    "bytes": str.encode,
    "UTF-16": lambda text: text.encode("utf-16"),
    "SNS over HTTP": lambda text: json.dumps(sns(text)),
    "SNS to Lambda": lambda text: {"Records": [{"EventSource": "aws:sns", "Sns": sns(text)}]},
    "raw SNS in SQS": lambda text: {"messageId": "1", "body": text},
    "SNS in SQS to Lambda": lambda text: {"Records": [{"body": json.dumps(sns(text))}]},
    "SQS ReceiveMessage": lambda text: {"Messages": [{"Body": text}]},
    "EventBridge": bus,
    "EventBridge in SQS": lambda text: {"body": json.dumps(bus(text))},
    "Pub/Sub message": pubsub,
    "Pub/Sub message, decoded": lambda text: {"data": text.encode()},
    "Pub/Sub push": lambda text: {"message": pubsub(text), "subscription": "s"},
    "Pub/Sub pull": lambda text: {"receivedMessages": [{"ackId": "1", "message": pubsub(text)}]},
    "gcloud pull": lambda text: json.dumps([{"message": pubsub(text, base64.urlsafe_b64encode)}]),
    "Eventarc": lambda text: {
        "specversion": "1.0",
        "type": "google.cloud.pubsub.topic.v1.messagePublished",
        "data": {"message": pubsub(text)},
    },
}


def as_json(event):
    return json.loads(msgspec.json.encode(event))


@pytest.mark.parametrize("kind", examples())
def test_every_type_comes_back_whole(kind):
    assert as_json(parse(example(kind))) == example(kind)


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_an_event_is_found_in_any_wrapping(wrapping):
    event = example("incident.opened", evidence=["???>>>~~~ größer"])
    parsed = parse(WRAPPINGS[wrapping](json.dumps(event)))
    assert isinstance(parsed, IncidentOpened)
    assert as_json(parsed) == event


def test_newer_fields_and_cause_codes_are_tolerated():
    event = example("job.stalled", forecast="rain") | {"traceparent": "00-1"}
    event["data"]["cause"] |= {"code": "moon_phase", "confidence": 0.9}
    event["data"]["job"]["resources"]["tpus"] = 8
    assert parse(event).data.cause.code == "moon_phase"


def test_a_newer_type_has_an_error_of_its_own():
    with pytest.raises(UnknownEventType, match=r"nonstarter\.job\.teleported"):
        parse(example("job.stalled") | {"type": "nonstarter.job.teleported"})


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ("", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[" * 20 + "]" * 20, "wrapped too deeply"),
        ("null", "no Nonstarter event"),
        ({"source": "aws.batch", "detail": {"jobId": "1"}}, "no Nonstarter event"),
        ({"Records": [{"body": "{}"}] * 2}, "a batch of 2 messages"),
        ({"message": {"data": "größer"}}, "not base64"),
        (example("job.stalled", cause=None), r"not a valid nonstarter.job.stalled.*data.cause"),
        (json.dumps(example("job.stalled", region="\ud800")), "not a valid"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_event_is_refused_with_the_reason(message, complaint):
    gc.collect()  # or other tests' garbage may be finalised at the recursion limit
    with pytest.raises(BadEvent, match=complaint):
        parse(message)


KEYS = st.sampled_from(["Records", "body", "message", "data", "detail", "type"])
LEAVES = st.none() | st.integers() | st.text() | st.binary() | st.just("nonstarter.job.stalled")


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)))
def test_nothing_raises_any_other_error(message):
    with pytest.raises(BadEvent):
        parse(message)
