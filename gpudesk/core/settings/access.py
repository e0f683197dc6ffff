"""The site file's sections on how people reach the hub and sign in."""

from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.values import AbsolutePath, HostName, Name, Section, Text


class Hub(Section):
    host: HostName
    """The name by which the nodes reach the hub's machine."""
    listen: Annotated[
        str, Field(pattern=r"^[0-9.]+:[0-9]{1,5}$", description='an address and a port, like "0.0.0.0:443"')
    ] = "127.0.0.1:8000"
    """The proxy's public address. Off loopback it needs a certificate."""
    public_url: (
        Annotated[
            str,
            Field(pattern=r"^https?://[\w.:-]+$", description='an address like "https://gpu.example.edu"'),
        ]
        | None
    ) = None
    """Where users reach the hub, for e-mails, course links, subdomains and single sign-on. Without it, links
    use `https://` and `host`."""
    subdomains: bool | None = None
    """Each user's servers get [a host name of their own](security.md#origins). Without this key they do if
    `public_url` is set and HTTPS."""
    certificate: AbsolutePath | None = None
    """The PEM certificate of the public address."""
    key: AbsolutePath | None = None
    """That certificate's key."""
    first_port: Annotated[int, Field(ge=1024, le=65000)] = 8081
    """The port of the hub's API. The next three are for enrolment, the portal and the proxy's API."""
    batchspawner_port: Annotated[int, Field(ge=1024, le=65535)] | None = None
    """The old hub's `hub_port`, while [its notebooks](../administer/from-batchspawner.md) run out."""
    state_folder: AbsolutePath = "/var/lib/gpudesk"
    """Holds one private folder for each service. Its file system needs POSIX ACLs."""
    named_servers: Annotated[int, Field(ge=0, le=100)] = 3
    """How many servers a user may have besides the default one."""

    @property
    def has_subdomains(self) -> bool:
        """By default wherever the hub has an HTTPS address."""
        return (self.public_url or "").startswith("https:") if self.subdomains is None else self.subdomains

    @property
    def has_host_cookies(self) -> bool:
        """Cookies that a page on a user's subdomain cannot replace. Browsers take them only over HTTPS."""
        return self.has_subdomains and (self.public_url or "").startswith("https:")

    @property
    def api_port(self) -> int:
        return self.first_port

    @property
    def enrolment_port(self) -> int:
        return self.first_port + 1

    @property
    def portal_port(self) -> int:
        return self.first_port + 2

    @property
    def proxy_api_port(self) -> int:
        return self.first_port + 3


class FreeIpa(Section):
    server: HostName
    """The FreeIPA server that is asked first."""
    replicas: list[HostName] = []
    """Further servers, for when that one does not answer."""
    ca_file: AbsolutePath = "/etc/ipa/ca.crt"
    """The authority of FreeIPA's certificate."""
    account: Name = "svc-gpudesk"
    """The hub's account: an ordinary FreeIPA user, who only reads."""
    password_file: AbsolutePath = "/etc/gpudesk/freeipa-password"
    """Holds that account's password."""
    worker_account: Name = "svc-gpudesk-worker"
    """The worker's account, with [its role](freeipa.md)."""
    worker_password_file: AbsolutePath = "/etc/gpudesk/freeipa-worker-password"
    """Holds the password of the worker's account."""


class SingleSignOn(Section):
    issuer: Annotated[
        str,
        Field(
            pattern=r"^https?://\S+$", description='an address like "https://sso.example.edu/realms/campus"'
        ),
    ]
    """The provider's issuer address."""
    client_id: Text
    """The hub's id as a confidential client there."""
    secret_file: AbsolutePath = "/etc/gpudesk/sso-secret"
    """Holds that client's secret."""
    name: Text = "single sign-on"
    """The words on the button, after "Sign in with"."""
    username_claim: Text = "preferred_username"
    """The claim that holds the FreeIPA login."""
    passwords_too: bool = False
    """FreeIPA's passwords work as well."""
