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


def _relative_redirect(scope: Scope, url: str) -> str:
    """Make a redirect's target relative to the request, so that it holds under any prefix."""
    to_root = "../" * (scope["raw_path"].count(b"/") - 1) or "./"
    return to_root + urlsplit(url)._replace(scheme="", netloc="").geturl().lstrip("/")


class ProxyPrefixMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                location = headers.get("location", "")
                if location.startswith("/"):  # Programs append it to the host, so it stays a path.
                    headers["location"] = forwarded_prefix(scope) + location
                elif location:  # The router's redirects name the host behind the proxy.
                    headers["location"] = _relative_redirect(scope, location)
            await send(message)

        await self._app(scope, receive, send_with_prefix)
