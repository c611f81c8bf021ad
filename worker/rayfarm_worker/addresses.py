"""Which of this machine's addresses to give to Ray. Nothing here sends a packet."""

import ipaddress
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from rayfarm_core.errors import InputError

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def address_for_listener(host: str) -> str:
    """Return the address at which others reach a server that listens on `host`."""
    if is_loopback(host):
        return LOOPBACK
    if host not in ("", "0.0.0.0", "::"):
        return resolve(host)
    links = psutil.net_if_stats()
    found = {
        interface: address.address
        for interface, addresses in psutil.net_if_addrs().items()
        for address in reversed(addresses)
        if address.family == socket.AF_INET and not is_loopback(address.address)
        if interface in links and links[interface].isup
    }
    return found.get(_default_interface()) or next(iter(found.values()), LOOPBACK)


def address_toward(host: str) -> str:
    """Return this machine's address on the route to `host`."""
    if is_loopback(host):
        return LOOPBACK
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))  # For UDP this only looks the route up.
        return str(probe.getsockname()[0])


def resolve(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except OSError as error:
        raise InputError(f"Ray needs an IPv4 address, and {host!r} has none: {error}") from None


def _default_interface() -> str:
    with suppress(OSError):
        for line in Path("/proc/net/route").read_text().splitlines():
            interface, destination = line.split()[:2]
            if destination == "00000000":
                return interface
    return ""
