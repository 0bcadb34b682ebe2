"""Certificate authorities for the tests' origins. Their keys last for one test run."""

import datetime
import ipaddress
import itertools

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def common_name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text[:64])])


def alternative_name(text):
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


class Authority:
    def __init__(self, folder, name):
        self.folder, self.name, self.serials = folder, name, itertools.count(1)
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / f"{name}.crt"
        self.path.write_bytes(self.sign(name, self.key, x509.BasicConstraints(True, None), 30))

    def sign(self, name, key, extension, days):
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(
            common_name(self.name), common_name(name), key.public_key(), next(self.serials),
        ).not_valid_before(now - datetime.timedelta(9))
        builder = builder.not_valid_after(now + datetime.timedelta(days))
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, *names, days=30):
        """Returns a file with a certificate for the names, and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        extension = x509.SubjectAlternativeName([alternative_name(name) for name in names])
        path = self.folder / f"{self.name}-{next(self.serials)}.pem"
        path.write_bytes(self.sign(names[0], key, extension, days) + key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return path
