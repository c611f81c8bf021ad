"""HTTP to one farm with the standard library, under the same rules as the `rayfarm` client."""

import base64
import http.client
import io
import ipaddress
import json
import socket
import threading
import time
import urllib.error
import urllib.request
import uuid
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import SplitResult, unquote, urlencode, urlsplit

T = TypeVar("T")

RETRY_SECONDS = 600.0
_FIRST_CONTACT_SECONDS = 10.0
_STALL_SECONDS = 90.0
_TRANSFER_SECONDS = 1800.0  # Encoding or storing a very large file delays the answer by minutes.
_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.1, 3.0
_TRANSIENT_STATUSES = frozenset({408, 429, 502, 503, 504})
_CHUNK_BYTES = 1 << 20
_LOCAL_HOSTS = ("127.0.0.1", "::1", "localhost")


class FarmError(Exception):
    """A request failed. The message is for the user."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Cancelled(Exception):
    """The user stopped the render."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """Follow no redirect, since urllib would send the token to the other host."""


class Connection:
    """Setting `cancelled` ends every transfer and retry with Cancelled."""

    def __init__(self, address: str, token: str, cancelled: threading.Event) -> None:
        url = _parse_address(address)
        self.host = url.hostname or ""
        self.url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}".rstrip("/")
        self.outage: str | None = None  # Why a request is being repeated.
        self._cancelled = cancelled
        self._headers = {"User-Agent": "rayfarm-blender", **_authorization(url, token.strip())}
        proxies = urllib.request.ProxyHandler({} if self.host in _LOCAL_HOSTS else None)
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)

    def overview(self) -> dict[str, Any]:
        """Make the first request, which tells a wrong address or token at once."""
        not_a_farm = f"What answers at {self.url} is not a rayfarm. Check the address"
        try:
            overview = json.loads(self._send("GET", "/v1/farm", timeout=_FIRST_CONTACT_SECONDS))
        except FarmError as error:
            raise FarmError(not_a_farm) if error.status == 404 else error from None
        except (OSError, http.client.HTTPException) as error:
            raise FarmError(
                f"No farm answers at {self.url} ({_reason(error)}). "
                "Check the address, or start one with `rayfarm serve`"
            ) from None
        except ValueError:
            raise FarmError(not_a_farm) from None
        if not isinstance(overview, dict) or "renderer_version" not in overview:
            raise FarmError(not_a_farm)
        return overview

    def get(self, path: str, **query: Any) -> Any:
        return self._retry(lambda: json.loads(self._send("GET", f"{path}?{urlencode(query)}")))

    def post(
        self, path: str, body: Any = None, *, can_cancel: bool = True, is_slow: bool = False
    ) -> Any:
        """POST with one idempotency key for every attempt, so that retries take effect once."""
        headers = {"Idempotency-Key": uuid.uuid4().hex, "Content-Type": "application/json"}
        content = b"" if body is None else json.dumps(body, separators=(",", ":")).encode()
        timeout = _TRANSFER_SECONDS if is_slow else _STALL_SECONDS
        return self._retry(
            lambda: json.loads(self._send("POST", path, content, headers, timeout)), can_cancel
        )

    def upload(self, sha256: str, file: Path, on_progress: Callable[[int], None]) -> None:
        headers = {
            "Content-Length": str(file.stat().st_size),
            "Content-Type": "application/octet-stream",
        }

        def chunks() -> Iterator[bytes]:
            source.seek(0)
            while chunk := source.read(_CHUNK_BYTES):
                self._raise_if_cancelled()
                on_progress(source.tell())
                yield chunk

        route = f"/v1/assets/{sha256}"
        with file.open("rb") as source:
            self._retry(lambda: self._send("PUT", route, chunks(), headers, _TRANSFER_SECONDS))

    def download(self, path: str, decode: Callable[[io.BytesIO], T], **query: Any) -> T:
        """Fetch a ZIP, such as an NPZ file. One that fails its checksums is fetched again."""
        route = f"{path}?{urlencode(query)}"
        return self._retry(
            lambda: decode(io.BytesIO(self._send("GET", route, timeout=_TRANSFER_SECONDS)))
        )

    def _send(
        self,
        method: str,
        path: str,
        body: bytes | Iterator[bytes] | None = None,
        headers: dict[str, str] | None = None,
        timeout: float = _STALL_SECONDS,
    ) -> bytes:
        request = urllib.request.Request(
            self.url + path, body, self._headers | (headers or {}), method=method
        )
        try:
            with self._opener.open(request, timeout=timeout) as response:
                chunks: list[bytes] = []
                while chunk := response.read(_CHUNK_BYTES):
                    if chunks:  # A short answer is always read, since it may name a new job.
                        self._raise_if_cancelled()
                    chunks.append(chunk)
                if response.length:
                    raise ConnectionError("the answer broke off")
                return b"".join(chunks)
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise FarmError(self._explain(refusal), refusal.code) from None

    def _retry(self, attempt: Callable[[], T], can_cancel: bool = True) -> T:
        deadline, backoff = None, _MIN_BACKOFF_SECONDS
        try:
            while True:
                try:
                    return attempt()
                except FarmError as error:
                    if error.status not in _TRANSIENT_STATUSES:
                        raise
                    self.outage = str(error)
                except (OSError, http.client.HTTPException, zipfile.BadZipFile) as error:
                    self.outage = f"Lost the farm at {self.url} ({_reason(error)})"
                deadline = deadline or time.monotonic() + RETRY_SECONDS
                if time.monotonic() > deadline:
                    raise FarmError(self.outage)
                if not can_cancel:
                    time.sleep(backoff)
                elif self._cancelled.wait(backoff):
                    raise Cancelled
                backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)
        finally:
            self.outage = None

    def _raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def _explain(self, refusal: urllib.error.HTTPError) -> str:
        if refusal.headers.get_content_type() != "application/problem+json":
            message = f"{self.url} answered {refusal.code} {refusal.reason}"
            if location := refusal.headers.get("Location"):
                message += f", pointing to {location}"
            if refusal.code == 413:
                message += ". A proxy in front of the farm limits a request's size"
            return message
        problem = json.load(refusal)
        detail = problem.get("detail") or problem["title"]
        if refusal.code != 401:
            return f"The farm says: {detail}"
        cause = detail if "Authorization" in self._headers else "this farm needs a token"
        return f"{cause[0].upper()}{cause[1:]}. Enter yours in Render Properties > rayfarm"


def is_on_the_internet(host: str) -> bool:
    """Tell whether a host has a public address. A name that does not resolve has none."""
    try:
        found = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        return False
    return any(ipaddress.ip_address(address[0]).is_global for *_, address in found)


def _parse_address(address: str) -> SplitResult:
    text = address.strip()
    try:
        url = urlsplit(text if "://" in text else f"http://{text}")
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or " " in text:
        raise FarmError(f'"{text}" is not a farm\'s address, such as http://farm:8000')
    return url


def _authorization(url: SplitResult, token: str) -> dict[str, str]:
    if not (token.isascii() and token.isprintable()):
        raise FarmError("The token has characters that no token has. Copy it again")
    if url.username:  # For a proxy that guards a farm with no token.
        password = f"{unquote(url.username)}:{unquote(url.password or '')}"
        return {"Authorization": f"Basic {base64.b64encode(password.encode()).decode()}"}
    return {"Authorization": f"Bearer {token}"} if token else {}


def _reason(error: BaseException) -> str:
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    return getattr(cause, "strerror", None) or str(cause).strip() or type(cause).__name__
