"""The site file's sections on how people reach the hub and sign in."""

from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.values import AbsolutePath, HostName, Name, Section, Text


class Hub(Section):
    host: HostName
    listen: Annotated[
        str, Field(pattern=r"^[0-9.]+:[0-9]{1,5}$", description='an address and a port, like "0.0.0.0:443"')
    ] = "127.0.0.1:8000"
    public_url: (
        Annotated[
            str,
            Field(pattern=r"^https?://[\w.:-]+$", description='an address like "https://gpu.example.edu"'),
        ]
        | None
    ) = None
    subdomains: bool | None = None
    certificate: AbsolutePath | None = None
    key: AbsolutePath | None = None
    first_port: Annotated[int, Field(ge=1024, le=65000)] = 8081
    batchspawner_port: Annotated[int, Field(ge=1024, le=65535)] | None = None
    state_folder: AbsolutePath = "/var/lib/gpudesk"
    named_servers: Annotated[int, Field(ge=0, le=100)] = 3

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
    replicas: list[HostName] = []
    ca_file: AbsolutePath = "/etc/ipa/ca.crt"
    account: Name = "svc-gpudesk"
    password_file: AbsolutePath = "/etc/gpudesk/freeipa-password"
    worker_account: Name = "svc-gpudesk-worker"
    worker_password_file: AbsolutePath = "/etc/gpudesk/freeipa-worker-password"


class SingleSignOn(Section):
    issuer: Annotated[
        str,
        Field(
            pattern=r"^https?://\S+$", description='an address like "https://sso.example.edu/realms/campus"'
        ),
    ]
    client_id: Text
    secret_file: AbsolutePath = "/etc/gpudesk/sso-secret"
    name: Text = "single sign-on"
    username_claim: Text = "preferred_username"
    passwords_too: bool = False
