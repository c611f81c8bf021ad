"""Completes the OpenAPI document with what FastAPI cannot see: bodies, errors and tokens."""

import json
from typing import Any, get_args

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from rayfarm_core.scene.textures import AnyTexture, Texture
from rayfarm_service.api.bodies import BODY_MODELS
from rayfarm_service.api.errors import MEDIA_TYPE
from rayfarm_service.api.middleware.auth import JOIN_PATH
from rayfarm_service.api.schemas.examples import REQUEST_EXAMPLES
from rayfarm_service.api.schemas.responses import ProblemDetails

_REFERENCE = "#/components/schemas/{model}"
_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="ProblemDetails")}}}
_ERRORS = {
    "4XX": {"description": "The request was refused.", "content": _PROBLEM},
    "5XX": {"description": "The farm cannot serve it now.", "content": _PROBLEM},
}
# Generated clients use the schemas' released names, which differ from these classes' names.
_RELEASED_NAMES = {"ValidationIssue": "Fault", "Overrides": "Alteration"}
_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "Unless the farm has none."},
    "join_token": {"type": "http", "scheme": "bearer", "description": "RAYFARM_JOIN_TOKEN."},
}


def openapi_document(app: FastAPI) -> dict[str, Any]:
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
        raise TypeError(f"a request model and a response model share a name: {clashes}")
    document["components"] = {"schemas": schemas | bodies["$defs"], "securitySchemes": _SCHEMES}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= _ERRORS
            operation.setdefault("security", [{"join_token" if path == JOIN_PATH else "token": []}])
    _summarize_expressions(document["components"]["schemas"])
    document = _with_released_names(document)
    _add_examples(document)
    return document


def _summarize_expressions(schemas: dict[str, Any]) -> None:
    """Describe all texture expressions by one open schema.

    Each type may hold every other, and tools that walk each path through a schema never finish.
    """
    names = [each.__name__ for each in get_args(AnyTexture) if each is not Texture]
    types = [schemas.pop(name)["properties"]["type"]["const"] for name in names]
    replaced = [{"$ref": _REFERENCE.format(model=name)} for name in names]
    summary = {"$ref": _REFERENCE.format(model="TextureExpression")}
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            if replaced[0] in field.get("anyOf", ()):
                field["anyOf"] = [
                    summary if choice == replaced[0] else choice
                    for choice in field["anyOf"]
                    if choice not in replaced[1:]
                ]
    del schemas["RampStop"]
    schemas["TextureExpression"] = {
        "title": "TextureExpression",
        "description": "A pattern, or an expression of textures. `GET /v1/schema` has its fields.",
        "type": "object",
        "properties": {"type": {"type": "string", "enum": types}},
        "required": ["type"],
        "additionalProperties": True,
    }


def _add_examples(document: dict[str, Any]) -> None:
    for operations in document["paths"].values():
        for operation in operations.values():
            content = operation.get("requestBody", {}).get("content", {})
            if body := content.get("application/json"):
                body["example"] = REQUEST_EXAMPLES[body["schema"]["$ref"].rpartition("/")[2]]


def _with_released_names(document: dict[str, Any]) -> dict[str, Any]:
    schemas = document["components"]["schemas"]
    for name, released in _RELEASED_NAMES.items():
        schemas[released] = schemas.pop(name) | {"title": released}
    text = json.dumps(document)
    for name, released in _RELEASED_NAMES.items():
        old, new = (json.dumps(_REFERENCE.format(model=each)) for each in (name, released))
        text = text.replace(old, new)
    return json.loads(text)
