"""JupyterHub's internal TLS, and certificates under its authorities for a host that is known only later."""

import hashlib
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from gpudesk.adapters.slurm.tag import Tag
from gpudesk.app.site import Site
from gpudesk.core.deployment import folder_of

CLOCK_SKEW = timedelta(minutes=10)


def certificate_store(site: Site) -> Path:
    return folder_of(site, "hub") / "internal-ssl"


def internal_tls(site: Site) -> dict[str, Any]:
    kind = "DNS" if isinstance(_name_of(site.hub.host), x509.DNSName) else "IP"
    return {
        "internal_ssl": True,
        "internal_certs_location": str(certificate_store(site)),
        "trusted_alt_names": [f"{kind}:{site.hub.host}"],
    }


def is_for_another_host(site: Site) -> bool:
    """Whether the hub has a certificate that lacks hub.host."""
    if not (file := certificate_store(site) / "hub-internal" / "hub-internal.crt").exists():
        return False
    extensions = x509.load_pem_x509_certificate(file.read_bytes()).extensions
    return (
        _name_of(site.hub.host) not in extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    )


def launch_name(tag: Tag) -> str:
    """Only this launch's certificate has the name. verify_target.cjs holds the proxy to it."""
    return f"{tag.launch}.launch.invalid"


class Authority:
    def __init__(self, store: Path, name: str) -> None:
        self._certificate = x509.load_pem_x509_certificate((store / name / f"{name}.crt").read_bytes())
        key = serialization.load_pem_private_key((store / name / f"{name}.key").read_bytes(), None)
        assert isinstance(key, rsa.RSAPrivateKey)
        self._key = key
        self.certificate = self._certificate.public_bytes(serialization.Encoding.PEM).decode()
        self._trusted = (store / f"{name}_trust.crt").read_text()

    def issue(self, holder: str, *hosts: str) -> dict[str, str]:
        """The files `tls.key`, `tls.crt` and `tls-ca.crt`. An elliptic key takes no time to make."""
        key = ec.generate_private_key(ec.SECP256R1())
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, holder[:64])]))
            .issuer_name(self._certificate.subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(datetime.now(UTC) - CLOCK_SKEW)
            .not_valid_after(self._certificate.not_valid_after_utc)
            .add_extension(x509.SubjectAlternativeName(map(_name_of, hosts)), critical=False)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=True)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False
            )
            .sign(self._key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        return {
            "tls.key": key.private_bytes(
                pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            ).decode(),
            "tls.crt": certificate.public_bytes(pem).decode(),
            "tls-ca.crt": self._trusted,
        }


def _name_of(host: str) -> x509.GeneralName:
    """A pod has only an address, and the hub may go by its own."""
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def fingerprint(certificate: Path) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).hexdigest()
