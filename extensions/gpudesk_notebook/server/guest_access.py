"""Turns out a guest or an editor whose access has been withdrawn. Jupyter checks a WebSocket only when it opens."""

import contextlib
import os
import weakref
from typing import Any

from tornado.web import HTTPError
from tornado.websocket import WebSocketHandler

POLICY_VIOLATION = 1008


class GuestAccess:
    def __init__(self, identity_provider: Any) -> None:
        self._hub_auth = identity_provider.hub_auth
        self._seen: set[str] = set()
        self._tokens: weakref.WeakKeyDictionary[WebSocketHandler, str] = weakref.WeakKeyDictionary()
        identify = identity_provider.get_user

        async def get_user(handler: Any) -> Any:
            user = await identify(handler)
            # A browser cannot give a WebSocket this header.
            is_editor = isinstance(handler, WebSocketHandler) and "Authorization" in handler.request.headers
            if user and (user.username != os.environ["JUPYTERHUB_USER"] or is_editor):
                self._seen.add(token := self._hub_auth.get_token(handler))
                if isinstance(handler, WebSocketHandler):
                    self._tokens[handler] = token
            return user

        identity_provider.get_user = get_user

    async def check(self) -> None:
        """While the hub is down, everyone stays."""
        open_ones = {socket: token for socket, token in self._tokens.items() if socket.ws_connection}
        tokens, self._seen = {*open_ones.values(), *self._seen}, set()
        for token in tokens:
            with contextlib.suppress(HTTPError):
                user = await self._hub_auth.user_for_token(token, use_cache=False, sync=False)
                if user and self._hub_auth.check_scopes(self._hub_auth.access_scopes, user):
                    continue
                self._hub_auth.cache.clear()
                for socket in (socket for socket, used in open_ones.items() if used == token):
                    socket.close(POLICY_VIOLATION, "Your access has ended.")
