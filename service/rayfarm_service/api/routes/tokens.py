"""API tokens, and the keys that sign webhooks."""

from fastapi import APIRouter, Depends

from rayfarm_service.api.bodies import Body, body_schema
from rayfarm_service.api.dependencies import CallerDep, StateDep, administrator_only
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.middleware.auth import ADMIN
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.store import Conflict

router = APIRouter(prefix="/v1", tags=["tokens"])
_ADMINISTRATOR = [Depends(administrator_only)]


@router.post(
    "/tokens",
    status_code=201,
    dependencies=_ADMINISTRATOR,
    openapi_extra=body_schema(requests.TokenOwner),
)
def create_token(state: StateDep, body: Body) -> responses.NewToken:
    """Make a token. All tokens of one owner see the same jobs and assets."""
    owner = body.parsed(requests.TokenOwner).owner
    if not state.settings.token:
        raise Conflict("the farm has no administrator's token: restart it with RAYFARM_TOKEN set")
    if owner.casefold() == ADMIN:
        raise InvalidRequest.at(
            "owner", f'"{ADMIN}" is the administrator, whose token is RAYFARM_TOKEN'
        )
    token, secret = state.store.tokens.create(owner)
    return responses.NewToken.model_validate(token._asdict() | {"token": secret})


@router.get("/tokens", dependencies=_ADMINISTRATOR)
async def list_tokens(state: StateDep) -> responses.Tokens:
    """The tokens in force, without their secrets."""
    return responses.Tokens.model_validate(
        {"items": [t._asdict() for t in state.store.tokens.all()]}
    )


@router.delete("/tokens/{id}", status_code=204, dependencies=_ADMINISTRATOR)
def revoke_token(state: StateDep, id: str) -> None:
    """Revoke a token, which stops working at once. Its owner's jobs stay."""
    state.store.tokens.revoke(id)


@router.get("/webhooks/secret")
def get_webhook_secret(state: StateDep, caller: CallerDep) -> responses.WebhookSecret:
    """The key that signs your webhooks."""
    return responses.WebhookSecret(secret=state.store.outbox.secret(caller.owner))


@router.post("/webhooks/secret")
def replace_webhook_secret(state: StateDep, caller: CallerDep) -> responses.WebhookSecret:
    """Sign with a new key from now on."""
    return responses.WebhookSecret(secret=state.store.outbox.secret(caller.owner, renew=True))
