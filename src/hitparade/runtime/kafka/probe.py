"""Signs in once by hand, to learn why a client could not.

kafka-python only reports a timeout: it tries again, and drops a refusal that comes with the hang-up.
"""

import socket
import ssl
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from hitparade.config.kafka_security import PASSWORD, USER

_WAIT_S = 3
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def find_refusal(options: Mapping[str, Any]) -> str | None:
    """Returns what the first server objects to in a client's options, or None if it does not say."""
    protocol = str(options.get("security_protocol", "PLAINTEXT"))
    if protocol == "PLAINTEXT" or options.keys() & {"proxy_url", "socks5_proxy"}:
        return None
    try:
        with ExitStack() as stack:
            server = urlsplit("//" + options["bootstrap_servers"][0].strip())
            address = server.hostname, server.port or 9092
            link = stack.enter_context(socket.create_connection(address, _WAIT_S))
            if protocol.endswith("SSL"):
                link = stack.enter_context(_context(options).wrap_socket(link, server_hostname=address[0]))
            if protocol.startswith("SASL") and options.get("sasl_mechanism") in _MECHANISMS:
                return _sign_in(link, options)
            link.recv(1)  # TLS 1.3 refuses a client's certificate only after the handshake
    except ssl.SSLCertVerificationError as error:
        why = error.verify_message.rstrip(".")
        return f"has a certificate that cannot be trusted: {why}. Check kafka.security.ca and HITPARADE_KAFKA"
    except ssl.SSLError as error:
        return f"refuses the TLS connection: {error.reason}. Check kafka.security.protocol and certificate"
    except Exception:  # The client's own error is then the better one.
        return None
    return None


def _context(options: Mapping[str, Any]) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=options.get("ssl_cafile"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # kafka-python relaxes this too.
    context.check_hostname = bool(options.get("ssl_check_hostname", True))
    if certificate := options.get("ssl_certfile"):
        context.load_cert_chain(certificate, options.get("ssl_keyfile"), options.get("ssl_password", ""))
    return context


def _sign_in(link: socket.socket, options: Mapping[str, Any]) -> str | None:
    parser = KafkaProtocol()
    name = options["sasl_mechanism"]

    def ask(request: Any) -> Any:
        request.API_VERSION = 1
        parser.send_request(request)
        link.sendall(parser.send_bytes())
        while data := link.recv(4096):
            for _, response in parser.receive_bytes(data):
                return response
        raise ConnectionError

    if (offer := ask(SaslHandshakeRequest(mechanism=name))).error_code:
        offered = ", ".join(offer.mechanisms) or "no SASL here"
        return f"does not offer {name}, but {offered}. Check kafka.security.mechanism"
    mechanism = get_sasl_mechanism(name)(**options)
    while not mechanism.is_done():
        if (answer := ask(SaslAuthenticateRequest(mechanism.auth_bytes()))).error_code:
            return f"refuses the user or the password. Check {USER} and {PASSWORD}"
        mechanism.receive(answer.auth_bytes)
    return None
