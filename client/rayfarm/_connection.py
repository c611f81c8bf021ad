"""HTTP to one farm: retries, and the translation of its problem documents into our errors."""

import itertools
import json
import logging
import os
import random
import uuid
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import monotonic, sleep
from typing import Any, TypeVar

import httpx2

from rayfarm._errors import (
    DeletedResource,
    Error,
    InvalidInput,
    InvalidScene,
    NotFound,
    Refused,
    Unauthorized,
    Unreachable,
    in_variant,
)
from rayfarm_core import __version__

T = TypeVar("T")

log = logging.getLogger("rayfarm")

STALL_SECONDS = 90.0
_DEFAULT_TIMEOUT = httpx2.Timeout(STALL_SECONDS, connect=5)
# Encoding a very large image or a long video can delay the response's first byte by minutes.
LONG_TIMEOUT = httpx2.Timeout(STALL_SECONDS, connect=5, read=1800)
_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.1, 3.0
_TRANSIENT_STATUSES = frozenset({408, 429, 502, 503, 504})
_SUBMIT_ROUTES = "/v1/jobs", "/v1/batches", "/v1/estimates"
_ERRORS_BY_STATUS = {401: Unauthorized, 403: Unauthorized, 404: NotFound}


class RetryableError(Exception):
    """An attempt failed with a transient error."""

    def __init__(self, error: Error, retry_after: float = 0.0) -> None:
        self.error = error  # Raised when the retries run out.
        self.retry_after = retry_after


class Connection:
    def __init__(self, url: str | None, token: str | None, retry_seconds: float) -> None:
        address = _parse_url(url or os.environ.get("RAYFARM_SERVER") or "http://127.0.0.1:8000")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.retry_seconds = retry_seconds
        self._has_connected = False
        headers = {"User-Agent": f"rayfarm/{__version__}"}
        if token := (os.environ.get("RAYFARM_TOKEN", "") if token is None else token).strip():
            if not (token.isascii() and token.isprintable()):
                raise InvalidInput("the token has characters that no token has")
            headers["Authorization"] = f"Bearer {token}"
        self.http = httpx2.Client(
            base_url=address,
            headers=headers,
            timeout=_DEFAULT_TIMEOUT,
            trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),  # No proxy.
            # Made here, since SSL_CERT_FILE would otherwise be ignored along with the proxy.
            verify=httpx2.create_ssl_context() if address.scheme == "https" else True,
        )

    def get(self, path: str, **query: Any) -> Any:
        return self._json(self.send("GET", path, params=without_none(query)))

    def post(self, path: str, body: Any = None, *, key: str | None = None, **options: Any) -> Any:
        """POST with one idempotency key for every attempt, so that retries take effect once."""
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            raise InvalidInput(f"an idempotency key is printable ASCII, which {key!r} is not")
        headers = {"Idempotency-Key": key or uuid.uuid4().hex, "Content-Type": "application/json"}
        content = (
            None if body is None else json.dumps(body, default=_json_default, separators=(",", ":"))
        )
        return self._json(self.send("POST", path, content=content, headers=headers, **options))

    def delete(self, path: str) -> None:
        attempts = itertools.count()

        def attempt() -> None:
            repeated = next(attempts)
            response = self.http.delete(path)
            # An earlier attempt may have worked, with only its response lost.
            if not (repeated and response.status_code == 404):
                self.raise_for_status(response)

        self.retry(attempt)

    def delete_matching(self, path: str, **query: Any) -> Any:
        return self._json(
            self.send("DELETE", path, params=without_none(query), timeout=LONG_TIMEOUT)
        )

    def pages(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        """Yield the items of a list, fetching each page when it is reached."""
        cursor = None
        while True:
            page = self.get(path, **query, cursor=cursor)
            yield from page["items"]
            if not (cursor := page.get("next_cursor")):
                return

    def send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        return self.retry(lambda: self.raise_for_status(self.http.request(method, path, **options)))

    def raise_for_status(self, response: httpx2.Response) -> httpx2.Response:
        """Return a successful response; for any other, raise its error or RetryableError."""
        self._has_connected = True
        if response.is_success:
            return response
        response.read()
        error = self._error_from(response)
        if response.status_code in _TRANSIENT_STATUSES:
            raise RetryableError(error, _parse_retry_after(response.headers.get("Retry-After", "")))
        raise error

    def retry(self, attempt: Callable[[], T], bytes_done: Callable[[], int] = lambda: 0) -> T:
        """Call `attempt` until it succeeds, or `bytes_done` has not grown for `retry_seconds`."""
        deadline, backoff, max_bytes_done = None, _MIN_BACKOFF_SECONDS, 0
        while True:
            try:
                return attempt()
            except httpx2.RequestError as cause:
                failure = RetryableError(self._unreachable(cause))
                # A farm that has answered is probably restarting. Otherwise the URL is wrong.
                if not self._has_connected and isinstance(
                    cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
                ):
                    raise failure.error from None
            except RetryableError as error:
                failure = error
            if bytes_done() > max_bytes_done:
                deadline, backoff, max_bytes_done = None, _MIN_BACKOFF_SECONDS, bytes_done()
            seconds = max(failure.retry_after, backoff * random.uniform(0.5, 1))
            first = deadline is None
            deadline = deadline or monotonic() + self.retry_seconds
            if monotonic() + seconds > deadline:
                raise failure.error from None
            if first:
                log.warning("%s; retrying for up to %g s", failure.error, self.retry_seconds)
            sleep(seconds)
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)

    def _unreachable(self, cause: httpx2.RequestError) -> Unreachable:
        reason = str(cause).rstrip(".") or type(cause).__name__
        if self._has_connected:
            return Unreachable(f"lost the farm at {self.url} ({reason})")
        return Unreachable(
            f"no farm answers at {self.url} ({reason}). "
            "Start one with `rayfarm serve`, or set RAYFARM_SERVER to its URL"
        )

    def _error_from(self, response: httpx2.Response) -> Error:
        status = response.status_code
        if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
            message = f"{self.url} answered {status} {response.reason_phrase}"
            if location := response.headers.get("Location"):
                message += f", pointing to {location}"
            if status == 413:
                message += (
                    ". A proxy in front of the farm limits a request's size: "
                    "in nginx, raise client_max_body_size"
                )
            return Unreachable(message) if status in (502, 503, 504) else Refused(message, status)
        problem = response.json()
        message = problem.get("detail") or problem["title"]
        if status == 422:
            issues = problem.get("errors")
            if (
                issues
                and response.request.method == "POST"
                and response.url.path.endswith(_SUBMIT_ROUTES)
            ):
                return InvalidScene(
                    (issue["path"], in_variant(issue["message"], issue.get("variant")))
                    for issue in issues
                )
            return InvalidInput(message)
        if problem.get("code") == "deleted":
            return DeletedResource(message, status)
        if status == 401:
            message = f"{message.rstrip('.')}. Set RAYFARM_TOKEN to a token of this farm"
        return _ERRORS_BY_STATUS.get(status, Refused)(message, status)

    def _json(self, response: httpx2.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise Unreachable(f"what answers at {self.url} is not a rayfarm") from None


def without_none(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _json_default(value: Any) -> Any:
    """Convert typed scene models and NumPy values for `json.dumps`."""
    from rayfarm_core.scene.paths import opened

    return value.tolist() if hasattr(value, "tolist") else opened(value)


def _parse_url(url: str) -> httpx2.URL:
    try:
        address = httpx2.URL(url.strip() if "://" in url else f"http://{url.strip()}")
    except httpx2.InvalidURL as error:
        raise InvalidInput(f"{url!r} is not a URL: {error}") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput(f"{url!r} is not a farm's URL, such as http://127.0.0.1:8000")
    return address


def _parse_retry_after(retry_after: str) -> float:
    """Convert the header, a number of seconds or a date (RFC 9110, section 10.2.3), to seconds."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0.0
