"""A broker on loopback that wants TLS, a client certificate and SASL, and checks what each user may do."""

import socket
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization as forms
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from hitparade.devstack.launch import LOOPBACK, prepare_kafka

PASSWORD = 'open "sesame" \\ ;='
OWNER = "ali-baba"
GUEST = "cassim"
"""The owner may do anything, and the guest what `allow` grants."""


def write_certificates(folder):
    """The key is not in PKCS #8, which alone Java reads."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    client = authority.issue_cert("client.example")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    return authority


@dataclass(frozen=True)
class SecureKafka:
    folder: Path
    address: str
    open_address: str

    def section(self, mechanism="SCRAM-SHA-512", **changes):
        files = {"ca": "ca.pem", "certificate": "client.pem", "key": "client.key"}
        settings = {name: str(self.folder / file) for name, file in files.items()} | changes
        return {"protocol": "SASL_SSL", "mechanism": mechanism, **{k: v for k, v in settings.items() if v}}

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.open_address, bootstrap_timeout_ms=45_000))

    def allow(self, name, operation, kind="TOPIC"):
        pattern = ResourcePattern(ResourceType[kind], name)
        with self.admin() as admin:
            admin.create_acls(
                [ACL(f"User:{GUEST}", "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern)]
            )


@contextmanager
def secure_kafka(folder):
    with socket.create_server((LOOPBACK, 0)) as reserved:
        launch = prepare_kafka(folder)
        port = reserved.getsockname()[1]
    kafka = SecureKafka(folder, f"{LOOPBACK}:{port}", launch.address)
    _secure(kafka, Path(launch.command[-1]))
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(launch.command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            with kafka.admin() as admin:
                mechanism = ScramMechanism.SCRAM_SHA_512
                admin.alter_user_scram_credentials([UserScramCredentialUpsertion(OWNER, mechanism, PASSWORD)])
            yield kafka
        finally:
            server.kill()


def _secure(kafka, config):
    server = write_certificates(kafka.folder).issue_cert(LOOPBACK)
    key = forms.load_pem_private_key(server.private_key_pem.bytes(), None)
    key = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    (kafka.folder / "server.pem").write_bytes(key + server.cert_chain_pems[0].bytes())
    quoted = PASSWORD.replace("\\", "\\\\").replace('"', '\\"').replace("\\", "\\\\")
    users = " ".join(f'user_{name}="{quoted}"' for name in (OWNER, GUEST))
    listener = "listener.name.sasl_ssl"
    modules = "org.apache.kafka.common.security"
    settings = dict(line.split("=", 1) for line in config.read_text().splitlines())
    for name in ("listeners", "advertised.listeners"):
        settings[name] += f",SASL_SSL://{kafka.address}"
    settings |= {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        f"{listener}.plain.sasl.jaas.config": f"{modules}.plain.PlainLoginModule required {users};",
        f"{listener}.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        f"{listener}.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "ca.pem",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:ANONYMOUS;User:{OWNER}",
    }
    config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
