"""Refusing the query parameters that a route would ignore, and reading those that give a time."""

import difflib
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import get_args, get_origin

from fastapi import Request, params
from fastapi.dependencies.utils import get_flat_params

from rayfarm_service.api.errors import InvalidRequest

_CACHE_BUSTER = "_"  # Some HTTP libraries add it to every request.
_parameters_by_route: dict[object, dict[str, bool]] = {}  # Each name, and whether it is a list.


async def refuse_unknown_parameters(request: Request) -> None:
    if not request.scope["query_string"]:
        return
    route = request.scope["route"]
    if route.endpoint not in _parameters_by_route:
        _parameters_by_route[route.endpoint] = {
            each.alias: _is_list(each.field_info.annotation)
            for each in get_flat_params(route.dependant)
            if isinstance(each.field_info, params.Query)
        }
    known = _parameters_by_route[route.endpoint]
    for name, value in request.query_params.multi_items():
        if name in known and not known[name] and value != request.query_params[name]:
            raise InvalidRequest.at(name, "is given twice, with different values")
        if name not in known and name != _CACHE_BUSTER:
            close = difflib.get_close_matches(name[:100], known, 1)
            advice = f"this route takes {', '.join(known) or 'none'}"
            advice = f"did you mean '{close[0]}'?" if close else advice
            raise InvalidRequest.at(name, f"unknown query parameter; {advice}")


def _is_list(annotation: object) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def parse_day(name: str, text: str | None) -> date | None:
    """Read a day, or a time, which stands for its day in UTC."""
    if (seconds := parse_time(name, text)) is None:
        return None
    with suppress(ValueError, OverflowError):
        return datetime.fromtimestamp(seconds, UTC).date()
    return date.max if seconds > 0 else date.min


def parse_time(name: str, text: str | None, *, is_end: bool = False) -> float | None:
    """Read an ISO 8601 day or time, by default in UTC. A period that ends on a day includes it."""
    if text is None:
        return None
    with suppress(ValueError):
        start = datetime.combine(date.fromisoformat(text), time(), UTC).timestamp()
        return start + timedelta(days=is_end).total_seconds()
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise InvalidRequest.at(name, "should be like 2025-03-31 or 2025-03-31T18:00:00Z")
