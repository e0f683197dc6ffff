"""Checks the certificates that are files on this machine."""

import ssl
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509

from gpudesk.app.doctor.expiry_and_skew import day, expiry
from gpudesk.app.site import Site
from gpudesk.core.deployment import SERVICES, folder_of
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import Evidence, Verdict, failed, not_checked, ok

RENEW_PUBLIC = "Put a new certificate and its key at hub.certificate and hub.key, and restart the proxy."


def public(site: Site, _: Evidence) -> Iterator[Verdict]:
    """Runs as the proxy, which must be able to read both files."""
    certificate, key = site.hub.certificate, site.hub.key
    if not certificate:
        yield not_checked("The site file names none, so HTTPS is up to a server in front of the proxy.")
        return
    chain = _read(Path(certificate), RENEW_PUBLIC)
    yield from expiry(certificate, _end_of(chain), RENEW_PUBLIC)
    yield from _uncovered(site, chain[0])
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        yield failed(f"{key} is not its key, or has a passphrase.", RENEW_PUBLIC)
    except OSError as error:
        yield failed(f"The proxy cannot read {key}: {error.strerror}.", f"Run `chown gpudesk-proxy {key}`.")
    yield ok(f"{certificate} lasts until {day(_end_of(chain))}.")


def _uncovered(site: Site, certificate: x509.Certificate) -> Iterator[Verdict]:
    if not (host := urlsplit(site.hub.public_url or "").hostname):
        return
    names = {
        str(name.value).lower()
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    }
    missing = [] if {host, f"*.{host.partition('.')[2]}"} & names else [host]
    missing += [f"*.{host}"] if site.hub.has_subdomains and f"*.{host}" not in names else []
    if missing:
        yield failed(f"{site.hub.certificate} does not cover {' and '.join(missing)}.", RENEW_PUBLIC)


def internal(site: Site, _: Evidence) -> Iterator[Verdict]:
    store = folder_of(site, "hub") / "internal-ssl"
    mend = f"While no notebook runs, delete {store}, run `gpudesk hub prepare`, and restart hub, proxy and portal."
    ends = {
        path: _end_of(_read(path, mend))
        for service in SERVICES
        for path in sorted(folder_of(site, service).rglob("*.crt"))
    }
    if not ends:
        raise Refusal(f"There are none in {site.hub.state_folder}.", "Run `gpudesk hub prepare`.")
    first = min(ends, key=ends.__getitem__)
    yield from expiry(str(first), ends[first], mend)
    yield ok(f"The first of them ends on {day(ends[first])}.")


def _end_of(chain: list[x509.Certificate]) -> float:
    return min(certificate.not_valid_after_utc.timestamp() for certificate in chain)


def _read(path: Path, mend: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.", mend) from None
    except ValueError:
        raise Refusal(f"{path} holds no certificate in PEM form.", mend) from None
