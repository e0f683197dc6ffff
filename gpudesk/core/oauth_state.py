"""Lets several tabs of one browser sign in to a notebook, or to the portal, at the same moment."""

from typing import Any


def keep_tabs_apart(hub_oauth: Any) -> None:
    """JupyterHub gives a sign-in's state cookie a name of its own only if it sees the usual name in use.

    Tabs that start together both see it free, so one overwrites the other's state, and both end on a 403.
    """
    set_state_cookie = hub_oauth.set_state_cookie

    def with_own_name(handler: Any, *args: Any, **kwargs: Any) -> Any:
        handler.request.cookies[hub_oauth.state_cookie_name] = "in-use"
        return set_state_cookie(handler, *args, **kwargs)

    hub_oauth.set_state_cookie = with_own_name
