"""A lingering close: an error reaches a client that is still sending (RFC 9112, section 9.6).

Closing a socket with bytes unread resets the connection, and a client that reads only once it has
sent everything, as Python's urllib does, would see a broken pipe in place of our 401 or 413.
"""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LINGER_SECONDS = 10


class LingeringCloseMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _closes_after_a_body(scope):
            return await self._app(scope, receive, send)
        sending, failed = True, False

        async def receive_tracked() -> Message:
            nonlocal sending
            message = await receive()
            sending = message.get("more_body", False)
            return message

        async def send_lingering(message: Message) -> None:
            nonlocal failed
            failed = failed or message.get("status", 0) >= 400
            is_last = message["type"] == "http.response.body" and not message.get("more_body")
            if failed and is_last and sending:
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        while sending:
                            await receive_tracked()
                message = {"type": "http.response.body"}
            await send(message)

        return await self._app(scope, receive_tracked, send_lingering)


def _closes_after_a_body(scope: Scope) -> bool:
    """Test for a request with a body on a closing connection. On others, uvicorn drains it."""
    if scope["method"] not in ("POST", "PUT", "PATCH"):
        return False
    options = (value.lower() for name, value in scope["headers"] if name == b"connection")
    return scope["http_version"] == "1.0" or b"close" in options
