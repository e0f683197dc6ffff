"""Amazon EC2 as the provider. Each start makes a new instance, and each stop terminates it."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from gpudesk.core import deployment
from gpudesk.features.cloud.providers.base import ProviderError
from gpudesk.features.cloud.settings import Burst

T = TypeVar("T")
SITE_TAG, NODE_TAG = "gpudesk:site", "gpudesk:node"
# A stopped instance still costs its disks.
EXISTING = ["pending", "running", "stopping", "stopped"]
ONE_INSTANCE_ONLY = ("NetworkInterfaceId", "PrivateIpAddresses")
UNAUTHORIZED = "UnauthorizedOperation"
NEXT_STEPS = {
    UNAUTHORIZED: "Allow the key ec2:RunInstances, CreateTags, DescribeInstances and TerminateInstances. "
    "If the launch template has an instance profile, allow it iam:PassRole for that profile's role too.",
    "InvalidParameterCombination": "If the launch template has a network interface, allow the key "
    "ec2:DescribeLaunchTemplateVersions.",
}


class Ec2Provider:
    def __init__(self, site_id: str, burst: Burst) -> None:
        assert burst.ec2
        self._site_id, self._settings, self._nodes = site_id, burst.ec2, burst.nodes

    @cached_property
    def _client(self) -> Any:
        return boto3.Session(
            aws_access_key_id=self._settings.key_id,
            aws_secret_access_key=deployment.read_secret(self._settings.secret_file),
            region_name=self._settings.region,
        ).client("ec2", config=Config(connect_timeout=10, read_timeout=30, retries={"max_attempts": 2}))

    async def start(self, node: str) -> None:
        await _call(self._launch, node)

    async def check(self) -> None:
        for node in {partition.launch_template: node for node, partition in self._nodes.items()}.values():
            await _call(partial(self._launch, dry_run=True), node)

    async def stop(self, node: str) -> None:
        await _call(self._terminate, node)

    async def running(self) -> set[str]:
        return set((await _call(self._instances)).values())

    def _launch(self, node: str, dry_run: bool = False) -> None:
        try:
            # Slurm and the hub find the node by its name.
            address = socket.gethostbyname(node)
        except OSError:
            raise ProviderError(f"the name {node} has no address in DNS or /etc/hosts") from None
        template = {"LaunchTemplateName": self._nodes[node].launch_template}
        tags = {"Name": node, SITE_TAG: self._site_id, NODE_TAG: node}
        with _ignoring("DryRunOperation"):
            self._client.run_instances(
                LaunchTemplate=template,
                MinCount=1,
                MaxCount=1,
                InstanceInitiatedShutdownBehavior="terminate",
                TagSpecifications=[
                    {"ResourceType": "instance", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
                ],
                DryRun=dry_run,
                **_placed(self._interfaces(template), self._settings.subnet, address),
            )

    def _interfaces(self, template: dict[str, Any]) -> list[dict[str, Any]]:
        """A key that may not read the template will do for one without interfaces."""
        with _ignoring(UNAUTHORIZED):
            reply = self._client.describe_launch_template_versions(**template, Versions=["$Default"])
            return list(reply["LaunchTemplateVersions"][0]["LaunchTemplateData"].get("NetworkInterfaces", []))
        return []

    def _terminate(self, node: str) -> None:
        if ids := [instance for instance, name in self._instances().items() if name == node]:
            self._client.terminate_instances(InstanceIds=ids)

    def _instances(self) -> dict[str, str]:
        """This site's, with their nodes."""
        ours = [
            {"Name": f"tag:{SITE_TAG}", "Values": [self._site_id]},
            {"Name": "instance-state-name", "Values": EXISTING},
        ]
        pages = self._client.get_paginator("describe_instances").paginate(Filters=ours)
        return {
            instance["InstanceId"]: tag["Value"]
            for instance in pages.search("Reservations[].Instances[]")
            for tag in instance["Tags"]
            if tag["Key"] == NODE_TAG
        }


def _placed(interfaces: list[dict[str, Any]], subnet: str, address: str) -> dict[str, Any]:
    """EC2 refuses a subnet or an address for the instance if its template has network interfaces."""
    place = {"SubnetId": subnet, "PrivateIpAddress": address}
    if not interfaces:
        return place
    first, *others = sorted(
        interfaces, key=lambda one: (one.get("NetworkCardIndex", 0), one.get("DeviceIndex", 0))
    )
    if first.get("DeviceIndex"):
        first, others = {}, [first, *others]
    kept = {key: value for key, value in first.items() if key not in ONE_INSTANCE_ONLY}
    others = [one if "NetworkInterfaceId" in one else {"SubnetId": subnet} | one for one in others]
    return {"NetworkInterfaces": [kept | place | {"DeviceIndex": 0}, *others]}


@contextmanager
def _ignoring(code: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"] != code:
            raise


async def _call(work: Callable[..., T], *arguments: str) -> T:
    try:
        return await asyncio.to_thread(work, *arguments)
    except ClientError as error:
        # What follows is encoded, and would take the whole message.
        detail = str(error).partition(" Encoded authorization")[0]
        if next_step := NEXT_STEPS.get(error.response["Error"]["Code"]):
            raise ProviderError(detail, next_step) from None
        raise ProviderError(detail) from None
    except BotoCoreError as error:
        raise ProviderError(str(error)) from None
