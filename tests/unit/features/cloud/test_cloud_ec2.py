"""The EC2 provider against moto, which plays EC2 inside this process. No request leaves it."""

import asyncio
import socket

import boto3
import pytest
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
