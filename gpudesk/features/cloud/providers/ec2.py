"""Amazon EC2 as the provider. Each start makes a new instance, and each stop terminates it."""

import asyncio
import socket
from collections.abc import Callable
from functools import cached_property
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

    async def stop(self, node: str) -> None:
        await _call(self._terminate, node)

    async def running(self) -> set[str]:
        return set((await _call(self._instances)).values())

    def _launch(self, node: str) -> None:
        try:
            # Slurm and the hub find the node by its name.
            address = socket.gethostbyname(node)
        except OSError:
            raise ProviderError(f"the name {node} has no address in DNS or /etc/hosts") from None
        tags = {"Name": node, SITE_TAG: self._site_id, NODE_TAG: node}
        self._client.run_instances(
            LaunchTemplate={"LaunchTemplateName": self._nodes[node].launch_template},
            MinCount=1,
            MaxCount=1,
            SubnetId=self._settings.subnet,
            PrivateIpAddress=address,
            InstanceInitiatedShutdownBehavior="terminate",
            TagSpecifications=[
                {"ResourceType": "instance", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
            ],
        )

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


async def _call(work: Callable[..., T], *arguments: str) -> T:
    try:
        return await asyncio.to_thread(work, *arguments)
    except (BotoCoreError, ClientError) as error:
        raise ProviderError(str(error)) from None
