"""Completes the OpenAPI description with what FastAPI cannot see: bodies, errors and tokens."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from rayfarm_service.api.bodies import BODY_MODELS
from rayfarm_service.api.guard import JOIN_PATH
from rayfarm_service.api.models import ProblemDetails
from rayfarm_service.api.problems import MEDIA_TYPE

_REFERENCE = "#/components/schemas/{model}"
_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="ProblemDetails")}}}
_ERRORS = {
    "4XX": {"description": "The request was refused.", "content": _PROBLEM},
    "5XX": {"description": "The farm cannot serve it now.", "content": _PROBLEM},
}
_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "Unless the farm has none."},
    "join_token": {"type": "http", "scheme": "bearer", "description": "RAYFARM_JOIN_TOKEN."},
}


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, summary=app.summary, routes=app.routes
    )
    models: list[type[BaseModel]] = [*BODY_MODELS, ProblemDetails]
    _, bodies = models_json_schema(
        [(model, "validation") for model in models], ref_template=_REFERENCE
    )
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    if clashes := schemas.keys() & bodies["$defs"].keys():
        raise TypeError(f"a request's and an answer's models share a name: {clashes}")
    document["components"] = {"schemas": schemas | bodies["$defs"], "securitySchemes": _SCHEMES}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= _ERRORS
            operation.setdefault("security", [{"join_token" if path == JOIN_PATH else "token": []}])
    return document
