"""The dashboard and the API's reference: static files, which get all their data from the API."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).parent / "static"
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob:",  # Pictures are fetched with the token, and shown from memory.
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # The browser itself refuses innerHTML.
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # After an upgrade, old and new modules must not meet.
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if path.endswith(".js"):  # A machine's own table of types may say otherwise.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def mount(app: Starlette) -> None:
    files = _Files(directory=_FOLDER)

    async def dashboard(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    async def reference(request: Request) -> Response:
        return await files.get_response("docs.html", request.scope)

    app.add_route("/", dashboard, include_in_schema=False)
    app.add_route("/docs", reference, include_in_schema=False)
    app.mount("/static", files)
