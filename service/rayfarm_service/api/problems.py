"""Every error becomes an RFC 9457 problem document, here and nowhere else."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rayfarm_core.errors import InputError, SceneError
from rayfarm_service.api.models import Fault, ProblemDetails
from rayfarm_service.store import errors

log = structlog.get_logger()
MEDIA_TYPE = "application/problem+json"
MAX_FAULTS = 50
_STATUS_OF: Mapping[type[Exception], int] = {
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.KeyReused: 422,
    InputError: 422,
    errors.QueueFull: 429,
    errors.StoreUnavailable: 503,
    errors.DiskFull: 507,
}
_RETRY_AFTER = {429: 10, 503: 2, 507: 30}


class Invalid(Exception):
    """A 422 that says where each mistake is."""

    def __init__(self, *faults: Fault) -> None:
        self.faults = faults

    @classmethod
    def at(cls, path: str, message: str) -> "Invalid":
        return cls(Fault(path=path, message=message))


def problem(
    status: int, detail: str, faults: Sequence[Fault] = (), headers: Mapping[str, str] | None = None
) -> Response:
    title = HTTPStatus(status).phrase
    errors = [fault.model_copy(update=_printable_fields(fault)) for fault in faults] or None
    document = ProblemDetails(title=title, status=status, detail=_printable(detail), errors=errors)
    response = Response(document.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)
    if status in _RETRY_AFTER:
        response.headers["Retry-After"] = str(_RETRY_AFTER[status])
    return response


def answer_errors_as_problems(app: FastAPI) -> None:
    known = (HTTPException, RequestValidationError, SceneError, Invalid, ClientDisconnect)
    for kind in (*known, *_STATUS_OF, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case Invalid():
            return _unprocessable(error.faults)
        case SceneError():
            return _unprocessable([Fault(path=p.path, message=p.message) for p in error.problems])
        case RequestValidationError():
            found = ((str(item["loc"][1]), item["msg"]) for item in error.errors())
            return _unprocessable([Fault(path=path, message=message) for path, message in found])
        case ClientDisconnect():
            return problem(400, "the request was cut short")
    for kind, status in _STATUS_OF.items():
        if isinstance(error, kind):
            if status >= 500:
                log.error("request failed", path=request.url.path, reason=str(error))
            return problem(status, str(error))
    return problem(500, "the server met an error, which is in its log")


def _unprocessable(faults: Sequence[Fault]) -> Response:
    detail = "; ".join(map(_sentence, faults[:5])) + ("; and more" if faults[5:] else "")
    return problem(422, detail, faults[:MAX_FAULTS])


def _sentence(fault: Fault) -> str:
    variant = "" if fault.variant is None else f'variant "{fault.variant}"'
    return ": ".join(filter(None, [variant, fault.path, fault.message]))


def _printable_fields(fault: Fault) -> dict[str, str]:
    return {name: _printable(text) for name, text in vars(fault).items() if text}


def _printable(text: str) -> str:
    """A message may quote the request, and JSON can spell half a character."""
    return text[:4000].encode(errors="backslashreplace").decode()
