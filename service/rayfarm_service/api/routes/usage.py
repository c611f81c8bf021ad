"""Usage by owner and day, and the owners' monthly budgets."""

import csv
import io
import re
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Response

from rayfarm_service.api.bodies import Body, body_schema
from rayfarm_service.api.dependencies import CallerDep, StateDep, administrator_only
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.middleware.auth import ADMIN
from rayfarm_service.api.query_parameters import parse_day
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.store import NotFound
from rayfarm_service.store.records import Budget, Usage

router = APIRouter(prefix="/v1", tags=["usage"])
Owner = Annotated[str, Path(max_length=100)]
_ADMINISTRATOR = [Depends(administrator_only)]
_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
# What a spreadsheet would take for a formula, a number, a date, a time or a truth value.
_NOT_TEXT = re.compile(
    r"[=+\-@\t\r].*|\d[\d\s.,:/e+-]*|\d+ ?[ap]m *|(true|false) *"
    rf"|(\d+[ .-]*)?({_MONTHS})(?(2)|[ .-]*\d)[\d .-]*",
    re.IGNORECASE | re.DOTALL,
)


@router.get(
    "/usage", response_model=responses.UsageList, responses={200: {"content": {"text/csv": {}}}}
)
def get_usage(
    state: StateDep,
    caller: CallerDep,
    since: Annotated[str | None, Query(description="The first day (2025-03-31, in UTC).")] = None,
    until: Annotated[str | None, Query(description="The last day.")] = None,
    owner: str | None = None,
    format: Literal["json", "csv"] = "json",
) -> responses.UsageList | Response:
    """Your usage on each day that has any; everyone's for the administrator."""
    first, last = parse_day("since", since), parse_day("until", until)
    if first and last and last < first:
        raise InvalidRequest.at("until", "is before `since`")
    is_permitted = not owner or caller.may_see(owner)
    days = state.store.usage.days(owner or caller.scope, first, last) if is_permitted else []
    if format == "csv":
        headers = {"Content-Disposition": 'attachment; filename="usage.csv"'}
        return Response(_csv(days), media_type="text/csv", headers=headers)
    return responses.UsageList.model_validate({"items": [day._asdict() for day in days]})


@router.get("/budgets")
def list_budgets(state: StateDep, caller: CallerDep) -> responses.Budgets:
    """Your budget, if you have one; everyone's for the administrator."""
    return responses.Budgets(items=list(map(_view, state.store.usage.budgets(caller.scope))))


@router.put(
    "/budgets/{owner}", dependencies=_ADMINISTRATOR, openapi_extra=body_schema(requests.NewBudget)
)
def set_budget(state: StateDep, owner: Owner, body: Body) -> responses.Budget:
    """Limit an owner's CPU hours in each calendar month. Past the limit, the owner's jobs wait."""
    cpu_hours = body.parsed(requests.NewBudget).cpu_hours
    known = {ADMIN, *(token.owner for token in state.store.tokens.all())}
    if owner not in known and not state.store.job_repository.page(owner, limit=1):
        raise NotFound(f"there is no such owner; choose from {', '.join(sorted(known))}")
    return _view(state.store.usage.set_budget(owner, cpu_hours))


@router.delete("/budgets/{owner}", status_code=204, dependencies=_ADMINISTRATOR)
def delete_budget(state: StateDep, owner: Owner) -> None:
    """Remove an owner's limit."""
    state.store.usage.delete_budget(owner)


def _view(budget: Budget) -> responses.Budget:
    return responses.Budget(**budget._asdict(), exhausted=budget.exhausted)


def _csv(days: list[Usage]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(Usage._fields)
    for owner, day, cpu_seconds, frames in days:
        text = f"'{owner}" if _NOT_TEXT.fullmatch(owner) else owner
        writer.writerow([text, day, round(cpu_seconds, 3), frames])
    # Without a byte order mark, Excel reads other characters than ASCII in the local code page.
    return file.getvalue().encode("ascii" if file.getvalue().isascii() else "utf-8-sig")
