"""The site file's learning platforms."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Mistake, Name, Section, Text

Address = Annotated[
    str,
    Field(
        pattern=r"^(https://\S+|http://(localhost|127\.[0-9.]+)([:/]\S*)?)$",
        description='an address that starts with "https://"',
    ),
]


class Platform(Section):
    name: Text
    """What people call it, like "Moodle"."""
    issuer: Text
    """Its platform id."""
    client_id: Text
    """What it calls this hub."""
    deployment_ids: Annotated[list[Text], Field(min_length=1)]
    """Those of the hub's installations in it."""
    login_url: Address
    """Its address for authentication requests."""
    token_url: Address
    """Its address for access tokens."""
    keys_url: Address
    """Its public key set."""


class PlatformSite(BaseSite):
    lti: dict[Name, Platform] = {}
    """One table for each [learning platform](../administer/learning-platform.md). Links are kept by its NAME."""

    def mistakes(self) -> Iterator[Mistake]:
        yield from super().mistakes()
        if self.lti and not self.courses:
            yield Mistake("lti", "A learning platform leads into courses.", "Add the table [courses].")
        if self.lti and not self.hub.public_url:
            yield Mistake("hub.public_url", "A learning platform needs the hub's address.", "Add it.")
