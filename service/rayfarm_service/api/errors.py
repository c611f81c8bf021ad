"""Every error becomes an RFC 9457 problem document, here and nowhere else."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rayfarm_core.errors import InputError, SceneError
from rayfarm_service.api.schemas.responses import ProblemDetails, ValidationIssue
from rayfarm_service.store import errors

log = structlog.get_logger()
MEDIA_TYPE = "application/problem+json"
MAX_ISSUES = 50
_STATUS_OF: Mapping[type[Exception], int] = {
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.QuotaExceeded: 413,
    errors.KeyReused: 422,
    InputError: 422,
    errors.QueueFull: 429,
    errors.DamagedData: 500,
    errors.StoreUnavailable: 503,
    errors.DiskFull: 507,
}
_RETRY_AFTER = {429: 10, 503: 2, 507: 30}


class InvalidRequest(Exception):
    """A 422 that gives the path of each issue."""

    def __init__(self, *issues: ValidationIssue) -> None:
        self.issues = issues

    @classmethod
    def at(cls, path: str, message: str) -> "InvalidRequest":
        return cls(ValidationIssue(path=path, message=message))


def problem_response(
    status: int,
    detail: str,
    issues: Sequence[ValidationIssue] = (),
    headers: Mapping[str, str] | None = None,
    code: str | None = None,
) -> Response:
    title = HTTPStatus(status).phrase
    errors = [issue.model_copy(update=_printable_fields(issue)) for issue in issues] or None
    document = ProblemDetails(
        title=title, status=status, detail=_printable(detail), errors=errors, code=code
    )
    response = Response(document.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)
    if status in _RETRY_AFTER:
        response.headers["Retry-After"] = str(_RETRY_AFTER[status])
    return response


def install_error_handlers(app: FastAPI) -> None:
    known = (HTTPException, RequestValidationError, SceneError, InvalidRequest, ClientDisconnect)
    for kind in (*known, *_STATUS_OF, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return problem_response(error.status_code, error.detail, headers=error.headers)
        case InvalidRequest():
            return _unprocessable(error.issues)
        case SceneError():
            return _unprocessable(
                [ValidationIssue(path=p.path, message=p.message) for p in error.problems]
            )
        case RequestValidationError():
            found = ((str(item["loc"][1]), item["msg"]) for item in error.errors())
            return _unprocessable(
                [ValidationIssue(path=path, message=message) for path, message in found]
            )
        case errors.Deleted():
            return problem_response(404, str(error), code="deleted")
        case ClientDisconnect():
            return problem_response(400, "the request was cut short")
    for kind, status in _STATUS_OF.items():
        if isinstance(error, kind):
            if status >= 500:
                log.error("request failed", path=request.url.path, reason=str(error))
            return problem_response(status, str(error))
    return problem_response(500, "the server met an error, which is in its log")


def _unprocessable(issues: Sequence[ValidationIssue]) -> Response:
    detail = "; ".join(map(_sentence, issues[:5])) + ("; and more" if issues[5:] else "")
    return problem_response(422, detail, issues[:MAX_ISSUES])


def _sentence(issue: ValidationIssue) -> str:
    variant = "" if issue.variant is None else f'variant "{issue.variant}"'
    return ": ".join(filter(None, [variant, issue.path, issue.message]))


def _printable_fields(issue: ValidationIssue) -> dict[str, str]:
    return {name: _printable(text) for name, text in vars(issue).items() if text}


def _printable(text: str) -> str:
    """Truncate text that may quote the request, and escape its lone surrogates."""
    return text[:4000].encode(errors="backslashreplace").decode()
