"""Puts `kafka.security` into the words of each of the three Kafka clients."""

from typing import Any

from hitparade.config.kafka import KafkaSettings
from hitparade.config.kafka_security import PASSWORD, USER
from hitparade.runtime.kafka.pem import certificates, check_files, pkcs8_key
from hitparade.runtime.kafka.secrets import Secret, credential

_CREDENTIALS = {"sasl_plain_username": USER, "sasl_plain_password": PASSWORD}
_CONFLUENT_NAMES = {
    "security_protocol": "security.protocol",
    "sasl_mechanism": "sasl.mechanism",
    "sasl_plain_username": "sasl.username",
    "sasl_plain_password": "sasl.password",
    "ssl_cafile": "ssl.ca.location",
    "ssl_certfile": "ssl.certificate.location",
    "ssl_keyfile": "ssl.key.location",
    "ssl_password": "ssl.key.password",
    "ssl_crlfile": "ssl.crl.location",
}


def for_kafka_python(settings: KafkaSettings) -> dict[str, Any]:
    """Returns the options, with all of `kafka.client` laid over them."""
    options: dict[str, Any] = {}
    if security := settings.security:
        check_files(security)
        given = {
            "security_protocol": security.protocol,
            "sasl_mechanism": security.mechanism,
            "ssl_cafile": security.ca,
            "ssl_certfile": security.certificate,
            "ssl_keyfile": security.key,
        }
        options = {name: str(value) for name, value in given.items() if value}
    options |= settings.client_options
    if security and security.mechanism and str(options["security_protocol"]).startswith("SASL"):
        options |= {name: credential(source) for name, source in _CREDENTIALS.items() if name not in options}
    return options | {
        name: Secret(options[name]) for name in options.keys() & {*_CREDENTIALS, "ssl_password"}
    }


def for_confluent(settings: KafkaSettings) -> dict[str, Any]:
    """What `kafka.client` says of security holds here too: the two libraries stand in for each other."""
    given = for_kafka_python(settings)
    options = {theirs: given[name] for name, theirs in _CONFLUENT_NAMES.items() if name in given}
    if not given.get("ssl_check_hostname", True):
        options["ssl.endpoint.identification.algorithm"] = "none"
    return options


def for_spark(settings: KafkaSettings) -> dict[str, str]:
    """Returns the options, with all of `kafka.source` laid over them.

    Files go as their content, so executors need no copy.
    """
    own = {name.lower(): value for name, value in settings.source_options.items()}
    if not (security := settings.security):
        return dict(settings.source_options)

    def is_open(prefix: str) -> bool:
        """Java refuses a store that is given in two ways."""
        return not any(name.startswith(f"kafka.{prefix}") for name in own)

    check_files(security)
    options = {"security.protocol": security.protocol}
    if security.mechanism and own.get("kafka.security.protocol", "SASL").upper().startswith("SASL"):
        options["sasl.mechanism"] = security.mechanism
        if is_open("sasl.jaas.config"):
            options["sasl.jaas.config"] = _jaas(own.get("kafka.sasl.mechanism", security.mechanism))
    if security.ca and is_open("ssl.truststore."):
        options["ssl.truststore.type"] = "PEM"
        options["ssl.truststore.certificates"] = certificates("ca", security.ca)
    if security.certificate and security.key and is_open("ssl.keystore."):
        options["ssl.keystore.type"] = "PEM"
        options["ssl.keystore.certificate.chain"] = certificates("certificate", security.certificate)
        # Spark hides a value with this word in it from its plans and logs, and Kafka passes over it.
        options["ssl.keystore.key"] = Secret(f"secret\n{pkcs8_key(security.key)}")
    ours = {f"kafka.{name}": value for name, value in options.items() if f"kafka.{name}" not in own}
    return {**ours, **settings.source_options}


def _jaas(mechanism: str) -> Secret:
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    user, password = (credential(name).replace("\\", "\\\\").replace('"', '\\"') for name in (USER, PASSWORD))
    return Secret(
        f'org.apache.kafka.common.security.{module} required username="{user}" password="{password}";'
    )
