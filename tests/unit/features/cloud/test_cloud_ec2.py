"""The EC2 provider against moto, which plays EC2 inside this process. No request leaves it."""

import asyncio
import socket

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from moto import mock_aws

from gpudesk.app.site import load_site
from gpudesk.features.cloud.providers.base import ProviderError
from gpudesk.features.cloud.providers.ec2 import Ec2Provider

OSAKA = load_site("osaka")
ADDRESSES = {"cloud1": "10.20.0.11", "cloud2": "10.20.0.12"}


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    monkeypatch.setattr(socket, "gethostbyname", ADDRESSES.__getitem__)
    with mock_aws():
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        yield boto3.client("ec2", region_name=OSAKA.burst.ec2.region, **keys)


@pytest.fixture
def burst(aws, tmp_path):
    network = aws.create_vpc(CidrBlock="10.20.0.0/16")["Vpc"]["VpcId"]
    subnet = aws.create_subnet(VpcId=network, CidrBlock="10.20.0.0/24")["Subnet"]["SubnetId"]
    machine = {"ImageId": aws.register_image(Name="node")["ImageId"], "InstanceType": "g4dn.xlarge"}
    aws.create_launch_template(LaunchTemplateName="gpudesk-t4", LaunchTemplateData=machine)
    (secret := tmp_path / "secret").touch(0o600)
    secret.write_text("test")
    settings = OSAKA.burst.ec2.model_copy(update={"subnet": subnet, "secret_file": str(secret)})
    return OSAKA.burst.model_copy(update={"ec2": settings})


def test_an_instance_has_its_nodes_address_and_a_stop_ends_only_that_sites_node(aws, burst):
    ours, theirs = Ec2Provider("osaka", burst), Ec2Provider("other", burst)
    asyncio.run(ours.start("cloud1"))
    asyncio.run(theirs.start("cloud2"))
    assert (asyncio.run(ours.running()), asyncio.run(theirs.running())) == ({"cloud1"}, {"cloud2"})
    for node in ("cloud1", "cloud1", "cloud2"):
        asyncio.run(ours.stop(node))
    instances = [one for group in aws.describe_instances()["Reservations"] for one in group["Instances"]]
    assert [one["State"]["Name"] for one in instances] == ["terminated", "running"]
    assert (instances[1]["PrivateIpAddress"], instances[1]["InstanceType"]) == ("10.20.0.12", "g4dn.xlarge")
    assert asyncio.run(ours.running()) == set()


def test_a_refusal_by_ec2_is_passed_on_with_its_reason(aws, burst):
    aws.delete_launch_template(LaunchTemplateName="gpudesk-t4")
    with pytest.raises(ProviderError, match="InvalidLaunchTemplateName"):
        asyncio.run(Ec2Provider("osaka", burst).start("cloud1"))


def refuse(provider, operation, code, message):
    """moto checks no rights, and does not compare a request with its template."""
    reply = AWSResponse("", 403, {}, None), {"Error": {"Code": code, "Message": message}}
    provider._client.meta.events.register(f"before-call.ec2.{operation}", lambda **_: reply)


def requests_of(provider):
    sent = []
    event = "provide-client-params.ec2.RunInstances"
    provider._client.meta.events.register(event, lambda params, **_: sent.append(params))
    return sent


@pytest.mark.parametrize("second", [[], [{"DeviceIndex": 1}]])
def test_a_templates_interface_gets_the_subnet_and_address_and_keeps_its_groups(aws, burst, second):
    (subnet,) = aws.describe_subnets(SubnetIds=[burst.ec2.subnet])["Subnets"]
    group = aws.create_security_group(GroupName="nodes", Description="d", VpcId=subnet["VpcId"])["GroupId"]
    first = {"DeviceIndex": 0, "Groups": [group], "SubnetId": "subnet-0ther"}
    first["PrivateIpAddresses"] = [{"PrivateIpAddress": "10.9.9.9", "Primary": True}]
    machine = {"ImageId": aws.register_image(Name="other")["ImageId"], "NetworkInterfaces": [*second, first]}
    aws.delete_launch_template(LaunchTemplateName="gpudesk-t4")
    aws.create_launch_template(LaunchTemplateName="gpudesk-t4", LaunchTemplateData=machine)
    sent = requests_of(provider := Ec2Provider("osaka", burst))
    asyncio.run(provider.start("cloud1"))
    assert not {"SubnetId", "PrivateIpAddress"} & sent[0].keys()
    interfaces = aws.describe_instances()["Reservations"][0]["Instances"][0]["NetworkInterfaces"]
    assert [one["SubnetId"] for one in interfaces] == [burst.ec2.subnet] * (1 + len(second))
    assert interfaces[0]["PrivateIpAddress"] == "10.20.0.11"
    assert group in [one["GroupId"] for one in interfaces[0]["Groups"]]


def test_a_key_that_may_not_read_the_template_still_starts_a_node(burst):
    refuse(
        provider := Ec2Provider("osaka", burst),
        "DescribeLaunchTemplateVersions",
        "UnauthorizedOperation",
        "No.",
    )
    asyncio.run(provider.start("cloud1"))
    assert asyncio.run(provider.running()) == {"cloud1"}


def test_the_check_starts_nothing_and_names_the_right_that_an_instance_profile_needs(aws, burst):
    sent = requests_of(provider := Ec2Provider("osaka", burst))
    asyncio.run(provider.check())
    assert ([one["DryRun"] for one in sent], aws.describe_instances()["Reservations"]) == ([True], [])
    message = "You are not authorized to perform this operation. Encoded authorization failure message: "
    refuse(provider, "RunInstances", "UnauthorizedOperation", message + 900 * "x")
    with pytest.raises(ProviderError, match=r"this operation\.\)\. .*iam:PassRole"):
        asyncio.run(provider.check())
