"""How a cause reads."""

import re

import botocore.session
import pytest
from botocore import xform_name

from nonstarter.causes.catalogue import builtin
from nonstarter.causes.template import fill, placeholders
from nonstarter.inspection.text.markers import refusals
from nonstarter.model import UNNAMED, Cloud
from tests.causes.jobs import CATALOGUE, cause_of, job, nameless_job
from tests.support import aws
from tests.support.story import story

DATA = builtin()
SDK = botocore.session.Session()
RULES = (*DATA.rules, *refusals().rules, refusals().fallback)
EVERY_ADVICE = (*RULES, *DATA.advice.values())
PROOFS_FACTS = {"quota", "limit", "asked", "request", "instance_type", "offered", "fitting"}


def assert_reads_well(sentence):
    sentence = re.sub(r"=\{\w+=[\w,=]+\}", "", sentence)  # the AWS command line's shorthand
    assert not re.search(r"[\[\]{}|<]|  |\(\)| [,.;:](?: |$)|,,|``", sentence), sentence
    assert UNNAMED not in sentence
    assert sentence.endswith(".")


@pytest.mark.parametrize("advice", EVERY_ADVICE, ids=lambda advice: advice.code)
def test_a_template_reads_well_with_all_of_its_names_or_any_one_or_none(advice):
    certain = set() if advice in RULES else PROOFS_FACTS | {"queue"}
    for template in (advice.summary, advice.fix):
        names = placeholders(template)
        for known in (names, set(), *({name} for name in names)):
            assert_reads_well(fill(template, dict.fromkeys(known | certain, "x")))


def test_a_job_that_tells_nothing_of_itself_still_gets_a_whole_sentence():
    cause = cause_of(aws.TOO_BIG, nameless_job(Cloud.AWS))
    assert cause.summary == "The job asks for more than any instance type of its queue has."


def test_a_template_chooses_the_first_part_whose_names_are_known():
    template = "[in {zone}|in {region}|somewhere][ for {image}] [sic|so]"
    assert fill(template, {"zone": "z", "region": "r", "image": "i"}) == "in z for i [sic|so]"
    assert fill(template, {"region": "r"}) == "in r [sic|so]"
    assert fill(template, {}) == "somewhere [sic|so]"


def test_a_name_is_never_read_as_a_template():
    assert fill("{image}", {"image": "[{queue}|x]", "queue": "q"}) == "[{queue}|x]"


def sample_with(words):
    return next((r, sample) for r in DATA.rules for sample in r.samples if words in sample)


@pytest.mark.parametrize(
    ("words", "names", "culprit"),
    [
        ("manifest for example/app", ["example/app:1.0"], "example/app:1.0"),
        ("acceleratorTypes/", ["nvidia-tesla-t4", "north-1"], "nvidia-tesla-t4"),
        ("[pd-standard, n4", ["n4-standard-2"], "n4-standard-2"),
        ("[p4d.24xlarge]", ["p4d.24xlarge", "queue main"], "p4d.24xlarge"),
        ("Zone (us-east-1e)", ["p4d.24xlarge", "us-east-1e"], "p4d.24xlarge"),
        ("currently unavailable", ["g2-standard-8", "nvidia-l4", "central1-a"], "g2-standard-8"),
        ("'N2_CPUS'", ["N2_CPUS", "in region us-central1"], "N2_CPUS"),
        ("[Quota: SSD", ["SSD_TOTAL_GB", "in north-1"], "SSD_TOTAL_GB"),
        ("ssm:GetParameters on", ["example-role", "ssm:GetParameters on arn:", "/EXAMPLE,"], None),
        ("assume the role", ["arn:aws:iam::123456789012:role/example-role exists"], None),
        ("subnetworks.use", ["@cloudservices.gserviceaccount.com", "subnetworks/example"], None),
        ("requireShieldedVm", ["constraints/compute.requireShieldedVm"], None),
        ("mounting fs-", ["fs-01234567"], None),
        ("api.ecr.us-east-2", ["api.ecr.us-east-2.amazonaws.com"], None),
        ("gzipdata", ["`gzipdata`"], None),
        ("find user app", ["`app`"], None),
        ("matching platform", ["--platform linux/amd64`"], None),
        ("[ami-", ["ami-0123456789abcdef0"], None),
        ("API has not been", ["The Compute Engine API"], None),
    ],
)
def test_a_cause_names_what_the_message_names(words, names, culprit):
    rule, sample = sample_with(words)
    cause = cause_of(sample, job(rule.cloud or Cloud.AWS))
    assert [name for name in names if name not in f"{cause.summary} {cause.fix}"] == []
    assert cause.culprit == culprit


def test_an_image_that_was_cut_short_gives_way_to_the_jobs_own():
    text = "CannotPullContainerError: manifest for example/very-lo"
    assert cause_of(text, job(image="example/very-long:1")).culprit == "example/very-long:1"


def test_a_name_never_carries_a_credential():
    text = "CannotPullContainerError: manifest for me:hunter22@example.com/app:1 not found"
    cause = cause_of(text, job())
    assert "example.com/app:1" in cause.fix
    assert "hunter22" not in repr(cause)


def test_only_an_image_a_machine_or_a_quota_is_a_culprit():
    culprits = {advice.culprit for advice in EVERY_ADVICE}
    assert culprits == {None, "image", "machine_type", "gpu_type", "quota"}


def test_the_knobs_that_causes_name_are_those_that_engines_have():
    named = {knob for advice in EVERY_ADVICE for knob in advice.knobs}
    engines = DATA.engines.values()
    assert named == {knob for engine in engines for cloud in Cloud for knob in engine.on(cloud)}


def test_a_global_quota_is_not_placed_in_a_region():
    facts = {"quota": "GPUS_ALL_REGIONS", "limit": "0"}
    text = "Quota 'GPUS_ALL_REGIONS' exceeded.  Limit: 0.0 globally."
    advice = CATALOGUE.advice("quota_too_low")
    cause = CATALOGUE.word(advice, job(Cloud.GCP), text, facts, proven=True)
    assert cause.summary == "Quota GPUS_ALL_REGIONS has a limit of 0 globally."


@pytest.mark.parametrize(
    ("text", "cloud", "helps"),
    [
        (aws.TOO_BIG, Cloud.AWS, False),
        (aws.NO_CAPACITY, Cloud.AWS, True),
        (aws.DOCKER_TIMEOUT, Cloud.AWS, True),
        ("Dependent Job failed", Cloud.AWS, None),
        ("VMs not functioning within the time window 1080 seconds", Cloud.GCP, True),
    ],
)
def test_whether_a_retry_helps_follows_the_category_unless_the_rule_says(text, cloud, helps):
    assert cause_of(text, job(cloud)).retry_helps is helps


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("Invalid IamInstanceProfile", "create-instance-profile --instance-profile-name ecsInst"),
        ("IamFleetRole", "AmazonEC2SpotFleetTaggingRole"),
        ("Not authorized to perform sts", "--service-role arn:aws:iam::123456789012:role/service"),
        ("ecs:DescribeClusters", "attach-role-policy --role-name example-role "),
        ("not MIME multipart", "multipart/mixed"),
        ("custom-124-819200", "624 GB in all"),
        ("subnetwork': 'example'", "regions/north-1/subnetworks/NAME"),
        ("unexpected ARN format", "`:KEY::`"),
        ("rate limit for user", "another address does not help"),
        ("python train.py", "with `python` alone as its first item"),
        ("_entrypoint.sh", "mounted over /usr hides it"),
        ("gzipdata", "Install the program"),
        ("reference inputfile", "--parameters inputfile=VALUE"),
        ("downloadArtifacts", "policy-binding projects/example-project/locations/us-central1/rep"),
    ],
)
def test_a_fix_is_for_the_fault_itself_and_not_for_its_neighbour(words, says):
    rule, sample = sample_with(words)
    assert says in cause_of(sample, job(rule.cloud or Cloud.AWS)).fix


def test_each_family_of_invalid_environments_has_its_own_fix_with_a_whole_command():
    rules = [rule for rule in DATA.rules if "<invalid_environment>" in rule.match]
    reasons = [f"Compute environment kms-ami-pool is INVALID: {r.samples[0]}" for r in rules]
    assert [CATALOGUE.match(reason, Cloud.AWS)[1] for reason in reasons] == rules
    fixes = [cause_of(reason, job()).fix for reason in reasons]
    assert len(set(fixes)) == len(rules) > 10
    assert all("`aws " in fix and "--compute-environment NAME" not in fix for fix in fixes)


def test_every_aws_command_in_a_fix_has_only_options_that_its_operation_takes():
    for advice in EVERY_ADVICE:
        text = fill(advice.fix, dict.fromkeys(placeholders(advice.fix), "x"))
        for service, operation, rest in re.findall(r"`aws ([\w-]+) ([\w-]+)([^`]*)`", text):
            model = SDK.get_service_model(service)
            name = next(n for n in model.operation_names if xform_name(n, "-") == operation)
            shape = model.operation_model(name).input_shape
            options = set(re.findall(r" --([\w-]+)", rest)) - {"region"}
            assert options <= {xform_name(member, "-") for member in shape.members}, text
            if "--compute-resources" in rest:
                fields = re.findall(r"[ '\",](\w+)=", rest.partition("{")[0])
                assert set(fields) <= shape.members["computeResources"].members.keys(), text


def test_no_fix_is_cut_short():
    for advice in EVERY_ADVICE:
        assert len(fill(advice.fix, dict.fromkeys(placeholders(advice.fix), "x" * 40))) < 1_000


@pytest.mark.parametrize(
    ("pool", "says"),
    [
        ({}, "The wait in RUNNABLE has passed 1 hour, and no cause is known."),
        ({"type": "UNMANAGED"}, "1 hour, and compute environment pool is unmanaged"),
        ({"computeResources": {"type": "FARGATE_SPOT"}}, "for Fargate has passed 1 hour"),
    ],
)
def test_a_stall_says_how_long_and_who_should_have_supplied_a_host(pool, says):
    (event,) = story(*aws.fleet(aws.environment() | pool), aws.job(), until=62).events("job.")
    assert says in event["data"]["cause"]["summary"]


def test_a_fault_of_the_hosts_set_up_is_not_called_transient():
    for words in ("user namespaces", "cgroup mountpoint", "AppArmor", "storage-opt"):
        assert cause_of(sample_with(words)[1], job()).retry_helps is False
