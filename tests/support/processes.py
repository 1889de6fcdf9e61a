from contextlib import suppress
from ipaddress import ip_address

import psutil


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def listening(processes):
    """The addresses on which they accept connections. A JVM writes IPv4 ones as IPv6."""
    addresses = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            addresses |= {ip_address(c.laddr.ip) for c in process.net_connections() if c.status == "LISTEN"}
    return {str(getattr(address, "ipv4_mapped", None) or address) for address in addresses}
