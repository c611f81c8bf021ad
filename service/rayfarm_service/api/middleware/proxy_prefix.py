"""Makes `Location` headers right behind a reverse proxy that serves the farm under a prefix."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# A plain path only: `//host` would send the client to another site.
_PREFIX = re.compile(r"(/[\w.~%@+-]+)+", re.ASCII)


def forwarded_prefix(scope: Scope) -> str:
    """Return the path that the proxy stripped, such as `/farm`, from X-Forwarded-Prefix."""
    prefix = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/")
    return prefix if _PREFIX.fullmatch(prefix) else ""


class ProxyPrefixMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if location := headers.get("location"):
                    # The router's redirects name the scheme and host behind the proxy.
                    path = urlsplit(location)._replace(scheme="", netloc="").geturl()
                    headers["location"] = forwarded_prefix(scope) + path
            await send(message)

        await self._app(scope, receive, send_with_prefix)
