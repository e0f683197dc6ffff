"""The kernel's end of the messaging protocol, for a kernel that is not a process."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import zmq
from zmq.eventloop.zmqstream import ZMQStream

Content = dict[str, Any]
KINDS = {"shell": zmq.ROUTER, "control": zmq.ROUTER, "stdin": zmq.ROUTER, "iopub": zmq.PUB}
# After a restart, clients take this long to reach iopub again. They would miss the status of an earlier answer.
SUBSCRIBE_SECONDS = 0.3


class Request(NamedTuple):
    channel: str
    sender: list[bytes]
    header: Content
    content: Content
    parts: list[bytes]
    """As they came, from the header to the last buffer."""

    @property
    def id(self) -> str:
        return str(self.header["msg_id"])

    @property
    def kind(self) -> str:
        return str(self.header["msg_type"])


class KernelSockets:
    def __init__(self, kernel: Any, on_request: Callable[[Request], None]) -> None:
        self._session, self._on_request = kernel.session.clone(), on_request
        self._streams = {
            channel: ZMQStream(kernel.context.socket(kind, zmq.Socket)) for channel, kind in KINDS.items()
        }
        for channel, stream in self._streams.items():
            if channel != "iopub":
                # A client that reconnects has the name of its old socket.
                stream.socket.router_handover = 1
            stream.socket.bind(kernel._make_url(channel))
        self._opening = asyncio.get_running_loop().call_later(SUBSCRIBE_SECONDS, self._listen)

    def _listen(self) -> None:
        for channel in self._streams.keys() - {"iopub"}:
            self._streams[channel].on_recv(partial(self._receive, channel))

    def close(self) -> None:
        self._opening.cancel()
        for stream in self._streams.values():
            stream.flush(zmq.POLLOUT)
            stream.close(linger=100)

    def _receive(self, channel: str, frames: list[bytes]) -> None:
        sender, (signature, *parts) = self._session.feed_identities(frames)
        if signature == self._session.sign(parts[:4]):
            header, content = self._session.unpack(parts[0]), self._session.unpack(parts[3])
            self._on_request(Request(channel, sender, header, content, parts))

    def publish(self, request: Request, kind: str, **content: Any) -> None:
        self._session.send(self._streams["iopub"], kind, content, request.header)

    def reply(self, request: Request, content: Content) -> None:
        """And all that a kernel says around a reply."""
        self.publish(request, "status", execution_state="busy")
        if request.kind.endswith("_request"):
            kind = request.kind.replace("_request", "_reply")
            self._session.send(self._streams[request.channel], kind, content, request.header, request.sender)
        self.publish(request, "status", execution_state="idle")

    def pass_on(self, channel: str, parts: list[bytes], receiver: list[bytes]) -> None:
        self._session.send_raw(self._streams[channel], parts, ident=receiver)
