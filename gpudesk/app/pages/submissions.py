"""Carries a form out once, however often a double click or a reload sends it.

A submission is what someone posts to an address: all its fields and files. One of them is `_form`, which is new each
time a page is drawn, so the same wish from a fresh page is a new submission. A repeat gets the first one's reply.
"""

import asyncio
import functools
import hashlib
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from gpudesk.core.errors import Refusal

FORM_ID = "_form"
# A reply may hold passwords. After this, only the fact that the form was sent is kept.
KEEP_REPLY_SECONDS = 600
MOST_FOR_EACH_USER = 500


def new_form_id() -> str:
    return secrets.token_urlsafe(12)


class AlreadySent(Refusal):
    status = 409

    def __init__(self) -> None:
        super().__init__(
            "This form was sent before, so nothing was done this time.",
            "To do it again, open the page from the links above.",
        )


@dataclass
class Reply:
    status: int = 200
    calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = field(default_factory=list)
    """The handler's methods that made it, with their arguments."""

    @property
    def is_refusal(self) -> bool:
        """Then nothing was changed. After a crash or a time-out, nobody knows."""
        return 400 <= self.status < 500 or self.status == 503

    @property
    def is_download(self) -> bool:
        """Its page stays open, so the next click comes with the same id."""
        return any(name == "set_header" and args[0] == "Content-Disposition" for name, args, _ in self.calls)


class Submissions:
    """Those that one server is carrying out, or has carried out."""

    def __init__(self, keep_reply_seconds: float = KEEP_REPLY_SECONDS) -> None:
        self._keep_reply_seconds = keep_reply_seconds
        self._under_way: dict[tuple[str, bytes], asyncio.Future[Reply | None]] = {}
        self._done: defaultdict[str, dict[bytes, Reply | None]] = defaultdict(dict)

    def knows(self, user: str, digest: bytes) -> bool:
        return (user, digest) in self._under_way or digest in self._done.get(user, ())

    async def begin(self, user: str, digest: bytes) -> Reply | None:
        """The reply to give again. With None the caller is the first, and has to call `end`."""
        while first := self._under_way.get((user, digest)):
            if reply := await asyncio.shield(first):
                return reply
        if digest in self._done[user]:
            if reply := self._done[user][digest]:
                return reply
            raise AlreadySent
        self._under_way[user, digest] = asyncio.get_running_loop().create_future()
        return None

    def end(self, user: str, digest: bytes, reply: Reply | None, remember: bool) -> None:
        """Without a reply, the next repeat is carried out."""
        self._under_way.pop((user, digest)).set_result(reply)
        if reply and remember and not (reply.is_refusal or reply.is_download):
            done = self._done[user]
            done[digest] = reply
            if len(done) > MOST_FOR_EACH_USER:
                del done[next(iter(done))]
            asyncio.get_running_loop().call_later(self._keep_reply_seconds, self._forget_reply, user, digest)

    def _forget_reply(self, user: str, digest: bytes) -> None:
        if digest in self._done[user]:
            self._done[user][digest] = None


def _recorded(name: str) -> Callable[..., Any]:
    def method(self: "PostsOnce", *args: Any, **kwargs: Any) -> Any:
        if self._reply:
            self._reply.calls.append((name, args, kwargs))
        return getattr(super(PostsOnce, self), name)(*args, **kwargs)

    return method


# Tornado's RequestHandler, which the hub and the portal bring.
PartOfHandler: Any = object


class PostsOnce(PartOfHandler):
    """For a handler, ahead of its other bases. Whatever `post` a subclass has is covered, after all of `prepare`.

    A request without `_form`, as from a program, is a repeat only while the first is under way. The same
    holds for a download, so making one again must be harmless. A reply that is streamed with `flush` is never shared.
    """

    submissions = Submissions()
    remembers = True
    """Whether a form that has been answered is still known as sent."""
    _reply: Reply | None = None

    clear, set_header, set_cookie, write = map(_recorded, ("clear", "set_header", "set_cookie", "write"))

    def initialize(self) -> None:
        self.post: Any = functools.partial(self.post_once, self.post)

    @property
    def sender(self) -> str:
        """The user's name, or "" for someone who is not signed in."""
        raise NotImplementedError

    @functools.cached_property
    def _digest(self) -> bytes:
        # Not the body as sent: a browser puts new boundaries into each upload.
        request = self.request
        files = [hashlib.sha256(file.body).digest() for each in request.files.values() for file in each]
        fields = sorted(request.body_arguments.items()) or request.body
        return hashlib.sha256(repr((request.uri, fields, files)).encode()).digest()

    @property
    def _has_id(self) -> bool:
        return FORM_ID in self.request.body_arguments

    @property
    def is_repeat(self) -> bool:
        return self.submissions.knows(self.sender, self._digest)

    async def post_once(self, post: Callable[..., Awaitable[None] | None], *args: str, **kwargs: str) -> None:
        if not (self.sender or self._has_id):
            pass  # Two strangers' requests can be the same to the letter.
        elif reply := await self.submissions.begin(self.sender, self._digest):
            for name, positional, named in reply.calls:
                getattr(self, name)(*positional, **named)
            self.set_status(reply.status)
            return
        else:
            # The form itself may sign someone in.
            self._reply, self._first_sender = Reply(), self.sender
        if answering := post(*args, **kwargs):
            await answering

    def flush(self, include_footers: bool = False) -> Any:
        """Every reply passes here, an error page too, and also when the browser has hung up."""
        if reply := self._reply:
            self._reply, reply.status = None, self.get_status()
            remember = self.remembers and self._has_id
            self.submissions.end(
                self._first_sender, self._digest, reply if include_footers else None, remember
            )
        return super().flush(include_footers)
