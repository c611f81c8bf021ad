"""API tokens, and the keys that sign webhooks."""

from fastapi import APIRouter, Depends

from rayfarm_service.api import models, requests
from rayfarm_service.api.bodies import Body, takes
from rayfarm_service.api.context import TheCaller, TheServer, administrator_only
from rayfarm_service.api.guard import ADMIN
from rayfarm_service.api.problems import Invalid
from rayfarm_service.store import Conflict

router = APIRouter(prefix="/v1", tags=["tokens"])
_ADMINISTRATOR = [Depends(administrator_only)]


@router.post(
    "/tokens",
    status_code=201,
    dependencies=_ADMINISTRATOR,
    openapi_extra=takes(requests.TokenOwner),
)
def create_token(server: TheServer, body: Body) -> models.NewToken:
    """Make a token. All tokens of one owner see the same jobs and assets."""
    owner = body.parsed(requests.TokenOwner).owner
    if not server.settings.token:
        raise Conflict("the farm has no administrator's token: restart it with RAYFARM_TOKEN set")
    if owner.casefold() == ADMIN:
        raise Invalid.at("owner", f'"{ADMIN}" is the administrator, whose token is RAYFARM_TOKEN')
    token, secret = server.store.tokens.create(owner)
    return models.NewToken.model_validate(token._asdict() | {"token": secret})


@router.get("/tokens", dependencies=_ADMINISTRATOR)
async def list_tokens(server: TheServer) -> models.Tokens:
    """The tokens in force, without their secrets."""
    return models.Tokens.model_validate({"items": [t._asdict() for t in server.store.tokens.all()]})


@router.delete("/tokens/{id}", status_code=204, dependencies=_ADMINISTRATOR)
def revoke_token(server: TheServer, id: str) -> None:
    """It stops working at once. Its owner's jobs stay."""
    server.store.tokens.revoke(id)


@router.get("/webhooks/secret")
def get_webhook_secret(server: TheServer, caller: TheCaller) -> models.WebhookSecret:
    """The key that signs your webhooks."""
    return models.WebhookSecret(secret=server.store.outbox.secret(caller.owner))


@router.post("/webhooks/secret")
def replace_webhook_secret(server: TheServer, caller: TheCaller) -> models.WebhookSecret:
    """Sign with a new key from now on."""
    return models.WebhookSecret(secret=server.store.outbox.secret(caller.owner, renew=True))
