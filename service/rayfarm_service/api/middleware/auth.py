"""Authentication. It runs before routing, so an unauthenticated request's body is never read."""

import hmac
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from rayfarm_service.api.errors import problem_response
from rayfarm_service.settings import Settings, is_loopback
from rayfarm_service.store import Store

ADMIN = "admin"  # Owns what is sent with the administrator's token, or to a farm with no token.
JOIN_PATH = "/v1/workers/join"
SCHEMA_PATH = "/v1/schema"
BLENDER_ADDON_PATH = "/v1/blender-addon"
# Every other path needs a token, so a new route is private unless it is listed here.
_PUBLIC_PATHS = {
    "/",
    "/docs",
    "/openapi.json",
    "/healthz",
    "/readyz",
    SCHEMA_PATH,
    BLENDER_ADDON_PATH,
}
_PUBLIC_PREFIX = "/static/"


@dataclass(frozen=True)
class Caller:
    owner: str

    @property
    def admin(self) -> bool:
        return self.owner == ADMIN

    @property
    def scope(self) -> str | None:
        """Whose jobs the caller sees; None is everyone's."""
        return None if self.admin else self.owner

    def may_see(self, owner: str) -> bool:
        return self.admin or owner == self.owner


def needs_token(settings: Settings, store: Store) -> bool:
    """Owners' tokens count too, so that a restart without RAYFARM_TOKEN exposes no job."""
    return bool(settings.token or store.tokens)


class AuthMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings, store: Store) -> None:
        self._app = app
        self._settings = settings
        self._store = store
        self._allowed_hosts = {host.lower() for host in settings.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope["caller"] = self._authenticate(scope["path"], Headers(scope=scope))
            except HTTPException as error:
                response = problem_response(error.status_code, error.detail, headers=error.headers)
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)

    def _authenticate(self, path: str, headers: Headers) -> Caller | None:
        private = path not in _PUBLIC_PATHS and not path.startswith(_PUBLIC_PREFIX)
        locked = needs_token(self._settings, self._store)
        if not locked:
            self._reject_cross_site(headers, private)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if path == JOIN_PATH:
            if not _matches(token, self._settings.join_token):
                raise _unauthorized("that is not this farm's join token")
            return None
        if not private:
            return None
        if not locked or _matches(token, self._settings.token):
            return Caller(ADMIN)
        if known := self._store.tokens.find(token):
            return Caller(known.owner)
        if revoked_at := self._store.tokens.revoked_at(token):
            when = f"{datetime.fromtimestamp(revoked_at, UTC):%Y-%m-%d at %H:%M} UTC"
            raise _unauthorized(f"the token was revoked on {when} by the farm's administrator")
        if token:
            raise _unauthorized("the token is not valid on this farm")
        raise _unauthorized("this farm needs a token, sent as Authorization: Bearer")

    def _reject_cross_site(self, headers: Headers, private: bool) -> None:
        """Block CSRF and DNS rebinding, by which any web page could use a farm with no token."""
        host = headers.get("host", "localhost").lower()
        if not is_loopback(name := _host_name(host)) and name not in self._allowed_hosts:
            raise HTTPException(
                403,
                f"a farm with no token answers only to localhost, not to the Host {host}: "
                "set RAYFARM_TOKEN, or add the name to RAYFARM_ALLOWED_HOSTS",
            )
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        # An <img> or a <script> sends no Origin.
        embedded = private and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or (embedded and headers.get("sec-fetch-dest") != "document"):
            raise HTTPException(403, "a farm with no token refuses requests from another Origin")


def _host_name(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _matches(given: str, secret: SecretStr | None) -> bool:
    expected = secret.get_secret_value().strip().encode() if secret else b""
    return bool(expected) and hmac.compare_digest(given.encode("latin-1"), expected)


def _unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
