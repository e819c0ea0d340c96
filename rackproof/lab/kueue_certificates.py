"""Create the certificates that a built-in certificate manager expects.

With its manager disabled, Kueue would need a file under /etc.
"""

import base64
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from rackproof.kube.resources import NAMESPACE, SECRET
from rackproof.lab.environment import LabEnvironment

SERVING_CERTIFICATE_PATH = "k8s-webhook-server/serving-certs"
"""Default certificate directory of controller-runtime, relative to its temporary directory."""
CA_KEY_USAGE = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


def create_webhook_certificates(lab: LabEnvironment, namespace: str, name: str = "kueue") -> tuple[trustme.CA, Path]:
    """Create the webhook certificate Secret in `namespace`. Return the CA and the certificate directory."""
    authority = get_certificate_authority(name)
    certificate_directory = lab.write_serving_certificate(
        f"{name}/{SERVING_CERTIFICATE_PATH}", f"{name}-webhook-service.{namespace}.svc", authority=authority
    )
    files = {
        "ca.crt": authority.cert_pem.bytes(),
        "ca.key": authority.private_key_pem.bytes(),
        "tls.crt": (certificate_directory / "tls.crt").read_bytes(),
        "tls.key": (certificate_directory / "tls.key").read_bytes(),
    }
    data = {file: base64.b64encode(content).decode() for file, content in files.items()}
    lab.api.create(NAMESPACE, {"metadata": {"name": namespace}})
    lab.api.create(SECRET, {"metadata": {"name": f"{name}-webhook-server-cert"}, "data": data}, namespace)
    return authority, certificate_directory


@cache
def get_certificate_authority(component: str) -> trustme.CA:
    """Return the CA for `component`.

    Kueue replaces a CA that is not RSA, lacks the expected DNS name, or expires within 90 days.
    """
    dns_name = f"{component}-ca"
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, dns_name)])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(CA_KEY_USAGE, critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(dns_name)]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    private_key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    return trustme.CA.from_pem(certificate.public_bytes(Encoding.PEM), private_key_pem)
