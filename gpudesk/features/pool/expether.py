"""ExpEther Manager's REST API. A device belongs to the host whose group it has."""

import base64
import json
import ssl
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Generic, TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError, field_validator

from gpudesk.core import deployment
from gpudesk.features.pool.fabric import Device, FabricFailed, Host, Topology
from gpudesk.features.pool.settings import Pool

FREE, UNASSIGNED = 4093, 4094
DISPLAY_CLASS = 0x3
ANSWER_SECONDS = 10
LOOK_THERE = "The administrator finds more in ExpEther Manager's log."
Send = Callable[[str, str, Any], Awaitable[tuple[int, bytes]]]
"""From a method, a path below /eem/ and a body, to a status and a body."""
Reply = TypeVar("Reply", bound=BaseModel)


class NotFound(FabricFailed):
    pass


class Grouped(BaseModel):
    group_id: int


class Card(Grouped):
    id: str
    notification_status0: list[str] = []

    @property
    def is_down(self) -> bool:
        return self.notification_status0[:1] == ["down"]


class HostCard(Card):
    max_eeio_count: int
    power_status: str = "on"


class DeviceCard(Card):
    pcie_class_code: int | None = None
    """The base class. Only 40G units give it."""

    @field_validator("pcie_class_code", mode="before")
    @classmethod
    def _from_text(cls, code: Any) -> int | None:
        whole = int(str(code or 0), 0)
        return whole >> 16 or whole or None


class Listing(BaseModel, Generic[Reply]):
    devices: list[Reply]


class ExpEther:
    def __init__(self, send: Send) -> None:
        self._send = send

    async def topology(self) -> Topology:
        # Devices first: a host gets its group before a device joins it.
        devices = await self._list(Listing[DeviceCard], "eeio")
        hosts = await self._list(Listing[HostCard], "eesv")
        members = Counter(host.group_id for host in hosts if host.group_id != UNASSIGNED)
        host_of_group = {host.group_id: host.id for host in hosts if members[host.group_id] == 1} | {
            FREE: None
        }
        return Topology(
            {
                card.id: Device(
                    host_of_group.get(card.group_id, f"group {card.group_id}"), _device_problem(card)
                )
                for card in devices
            },
            {card.id: Host(card.max_eeio_count, _host_problem(card, members)) for card in hosts},
        )

    async def attach(self, device: str, host: str) -> None:
        groups = {card.id: card.group_id for card in await self._list(Listing[HostCard], "eesv")}
        if (group := groups.get(host)) is None:
            raise FabricFailed(f"The fabric no longer lists the host {host}.", LOOK_THERE)
        if group == UNASSIGNED:
            # With null, the manager picks an unused group.
            answer = await self._read(Grouped, "PUT", f"devices/{host}/group_id", {"group_id": None})
            group = answer.group_id
        await self._call("PUT", f"devices/{device}/group_id", {"group_id": str(group)})

    async def detach(self, device: str) -> None:
        await self._call("DELETE", f"devices/{device}/group_id")

    async def _list(self, shape: type[Listing[Reply]], status: str) -> list[Reply]:
        """The detailed list is known to have every field. A manager that lacks it is asked for the plain one."""
        try:
            return (await self._read(shape, "GET", f"devices/detail?status={status}")).devices
        except NotFound:
            return (await self._read(shape, "GET", f"devices?status={status}")).devices

    async def _read(self, shape: type[Reply], method: str, path: str, body: Any = None) -> Reply:
        try:
            return shape.model_validate_json(await self._call(method, path, body))
        except ValidationError as error:
            first = error.errors()[0]
            detail = " ".join([".".join(map(str, first["loc"])), first["msg"]]).strip()
            raise FabricFailed(
                f"The fabric's answer to {method} {path} cannot be read ({detail}).",
                "Check that pool.url leads to ExpEther Manager.",
            ) from None

    async def _call(self, method: str, path: str, body: Any = None) -> bytes:
        status, content = await self._send(method, path, body)
        if status == 401:
            raise FabricFailed(
                "The fabric does not accept gpudesk's password.", "Check pool.account and pool.password_file."
            )
        if not 200 <= status < 300:
            kind = NotFound if status == 404 else FabricFailed
            raise kind(f"The fabric refused {method} {path}: {_error_in(status, content)}.", LOOK_THERE)
        return content


def _device_problem(card: DeviceCard) -> str:
    if card.is_down:
        return "its link is down"
    is_other = card.pcie_class_code not in (None, DISPLAY_CLASS)
    return "the fabric says that it is not a GPU" if is_other else ""


def _host_problem(card: HostCard, members: Counter[int]) -> str:
    if members[card.group_id] > 1:
        return f"another host has its group, {card.group_id}"
    return "it is switched off" if card.power_status == "off" else "its link is down" if card.is_down else ""


def _error_in(status: int, content: bytes) -> str:
    try:
        error = json.loads(content)
        return " ".join(f"{error['message']} (code {error['code']})".split())[:300]
    except (ValueError, KeyError, TypeError):
        return f"HTTP {status}"


def expether_of(pool: Pool) -> ExpEther:
    return ExpEther(partial(_over_http, pool))


async def _over_http(pool: Pool, method: str, path: str, body: Any) -> tuple[int, bytes]:
    # Read for each call, so that a new password needs no restart.
    login = base64.b64encode(f"{pool.account}:{deployment.read_secret(pool.password_file)}".encode())
    try:
        async with (
            aiohttp.ClientSession() as session,
            session.request(
                method,
                f"{pool.url.rstrip('/')}/{path}",
                json=body,
                headers={"Authorization": f"Basic {login.decode()}"},
                ssl=ssl.create_default_context(cafile=pool.ca_file) if pool.ca_file else True,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=ANSWER_SECONDS),
            ) as response,
        ):
            return response.status, await response.read()
    except (aiohttp.ClientError, OSError) as error:
        detail = f"no answer in {ANSWER_SECONDS} s" if isinstance(error, TimeoutError) else str(error)
        raise FabricFailed(
            f"The fabric at {pool.url} cannot be reached ({detail}).",
            "Check that ExpEther Manager runs, and pool.url and pool.ca_file.",
        ) from None
