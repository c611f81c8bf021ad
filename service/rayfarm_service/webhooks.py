"""Sends the outbox, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import socket
import time
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx2
import structlog

from rayfarm_core import __version__
from rayfarm_service.store import Store
from rayfarm_service.store.records import Delivery

log = structlog.get_logger()
Networks = Sequence[IPv4Network | IPv6Network]

RETRY_SECONDS = (2, 5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 50_400, 86_400)
TIMEOUT_SECONDS = 15
MAX_CONCURRENT = 16
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


class ForbiddenAddress(Exception):
    def __init__(self, host: str) -> None:
        super().__init__(
            f"{host} is not a public address; the operator can allow it with "
            "RAYFARM_WEBHOOK_NETWORKS"
        )


def may_dial(address: IPv4Address | IPv6Address, allowed: Networks) -> bool:
    if isinstance(address, IPv6Address):  # Some of its forms lead to an IPv4 address.
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if any(address in network for network in allowed):
        return True
    routable = address.version == 4 or address in _GLOBAL_UNICAST
    return routable and address.is_global and not address.is_multicast


def url_error(text: str, allowed: Networks) -> str | None:
    """Say what is wrong with a webhook's URL, as far as is known without a DNS look-up."""
    try:
        url = httpx2.URL(text)
        host = url.host
    except (httpx2.InvalidURL, UnicodeError):
        return "is not a URL"
    if url.scheme not in ("http", "https") or not host or not 0 < (url.port or 80) < 2**16:
        return "must be an http:// or https:// URL"
    if url.userinfo:
        return "must hold no user name or password; check the signature instead"
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return None
    return None if may_dial(address, allowed) else str(ForbiddenAddress(host))


def signature(secret: str, message_id: str, timestamp: int, body: str) -> str:
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


async def dialable_addresses(host: str, allowed: Networks) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = dict.fromkeys(str(info[4][0]) for info in found)
    if permitted := [address for address in addresses if may_dial(ip_address(address), allowed)]:
        return permitted
    raise ForbiddenAddress(host)


class WebhookSender:
    def __init__(self, store: Store, allowed: Networks) -> None:
        self._store = store
        self._allowed = allowed
        self._sending: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        # A bare transport follows no redirect, keeps no cookie and uses no proxy. Connections are
        # not kept, since they are pooled by address but verified by name.
        limits = httpx2.Limits(max_keepalive_connections=0)
        transport = await asyncio.to_thread(httpx2.AsyncHTTPTransport, limits=limits)
        async with transport, asyncio.TaskGroup() as group:
            while True:
                self._sending = {key: t for key, t in self._sending.items() if not t.done()}
                for delivery in await self._due():
                    if delivery.id not in self._sending and len(self._sending) < MAX_CONCURRENT:
                        sending = group.create_task(self._deliver(transport, delivery))
                        self._sending[delivery.id] = sending
                await asyncio.sleep(0.05 if self._sending else 0.5)

    async def _due(self) -> list[Delivery]:
        try:
            return await asyncio.to_thread(self._store.outbox.due, time.time(), 2 * MAX_CONCURRENT)
        except Exception:
            log.exception("webhooks could not be read; trying again")
            await asyncio.sleep(5)
            return []

    async def _deliver(self, transport: httpx2.AsyncBaseTransport, delivery: Delivery) -> None:
        try:
            failure, final = await self._attempt(transport, delivery)
            await asyncio.to_thread(self._record, delivery, failure, final)
        except Exception:
            log.exception("a webhook could not be sent; trying again", subject=delivery.subject)
            await asyncio.sleep(30)

    async def _attempt(
        self, transport: httpx2.AsyncBaseTransport, delivery: Delivery
    ) -> tuple[str | None, bool]:
        """Send once. Return the error, if any, and whether the outcome is final."""
        secret = await asyncio.to_thread(self._store.outbox.secret, delivery.owner)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status = await self._post(transport, delivery, secret)
        except (ForbiddenAddress, UnicodeError) as error:
            return str(error), True
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            return str(error) or type(error).__name__, False
        return (None, True) if 200 <= status < 300 else (f"it answered {status}", status == 410)

    async def _post(
        self, transport: httpx2.AsyncBaseTransport, delivery: Delivery, secret: str
    ) -> int:
        url, now = httpx2.URL(delivery.url), int(time.time())
        name = url.raw_host.decode()
        headers = {
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": f"rayfarm/{__version__}",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(now),
            "webhook-signature": signature(secret, delivery.id, now, delivery.body),
        }
        # Connect to the address that was checked: a second look-up could give another.
        addresses = await dialable_addresses(name, self._allowed)
        while True:
            request = httpx2.Request(
                "POST",
                url.copy_with(host=addresses.pop(0)),
                headers=headers,
                content=delivery.body,
                extensions={"sni_hostname": name, "timeout": {"connect": 5}},
            )
            try:
                response = await transport.handle_async_request(request)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                if not addresses:
                    raise
            else:
                await response.aclose()
                return response.status_code

    def _record(self, delivery: Delivery, failure: str | None, final: bool) -> None:
        if failure and not final and delivery.attempts < len(RETRY_SECONDS):
            pause = RETRY_SECONDS[delivery.attempts]
            self._store.outbox.postpone(delivery, time.time() + pause)
            next_step = f"trying again in {pause} s"
        else:
            self._store.outbox.remove(delivery)
            next_step = "giving up"
        if failure:
            log.warning("webhook failed", subject=delivery.subject, reason=failure, next=next_step)
            message = f"The webhook failed: {failure}; {next_step}"
            self._store.jobs.log(delivery.subject, message, "warning")
        else:
            self._store.jobs.log(delivery.subject, "The webhook was delivered")
