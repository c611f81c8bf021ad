"""Request bodies: refused as soon as they pass a limit, and read as JSON whatever their
Content-Type says, since `curl -d` labels every body as a form."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import numpy as np
from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, ValidationError

from rayfarm_core.errors import SceneError
from rayfarm_core.scene import problems_in, read_document
from rayfarm_service.api.dependencies import StateDep
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.settings import FarmLimits
from rayfarm_service.subprocess_call import LARGE_JSON_BYTES

M = TypeVar("M", bound=BaseModel)
STALL_SECONDS = 60
BODY_MODELS: dict[type[BaseModel], None] = {}  # An ordered set, for the OpenAPI document.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEP_OF_BRACKET = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


class SizeLimit(NamedTuple):
    size: int
    message: str

    @classmethod
    def of(cls, size: int, what: str, variable: str) -> Self:
        return cls(size, f"{what} is larger than the limit of {size:,} bytes ({variable})")


async def stream_within(request: Request, size_limit: SizeLimit) -> AsyncIterator[bytes]:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "send the body as it is, with no Content-Encoding")
    chunks, received = request.stream(), 0
    announced = int(request.headers.get("content-length", 0))
    while max(announced, received) <= size_limit.size:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise HTTPException(408, f"no bytes arrived for {STALL_SECONDS} s") from None
        if chunk is None:
            return
        received += len(chunk)
        yield chunk
    raise HTTPException(413, size_limit.message)


@dataclass(frozen=True)
class JsonBody:
    """An unparsed body. Parsing can be slow, so callers do it off the event loop."""

    data: bytes
    limits: FarmLimits

    def is_large(self) -> bool:
        return len(self.data) >= LARGE_JSON_BYTES

    def document(self) -> dict[str, Any]:
        if not self.data.strip():
            raise InvalidRequest.at("", "the request has no body; it should be a JSON object")
        self._check_shape()
        return read_document(self.data)

    def parsed(self, model: type[M], *, optional: bool = False) -> M:
        return validated(model, {} if optional and not self.data.strip() else self.document())

    def _check_shape(self) -> None:
        """Check the size and depth by counting brackets, before a parse spends time and memory."""
        brackets = _STRING.sub(b"", self.data).translate(_STEP_OF_BRACKET, _NOT_BRACKETS)
        if len(brackets) > 2 * self.limits.max_json_parts:
            limit = f"the limit of {self.limits.max_json_parts:,} (RAYFARM_MAX_JSON_PARTS)"
            advice = "upload large meshes as files"
            raise InvalidRequest.at(
                "", f"the JSON has more lists and objects than {limit}: {advice}"
            )
        if np.frombuffer(brackets, np.int8).cumsum().max(initial=0) > self.limits.max_nesting:
            limit = f"the limit of {self.limits.max_nesting} (RAYFARM_MAX_NESTING)"
            raise InvalidRequest.at("", f"the JSON's nesting is deeper than {limit}")


def validated(model: type[M], document: object) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise SceneError(problems_in(error)) from None


async def _json_body(request: Request, state: StateDep) -> JsonBody:
    limits = state.settings
    size_limit = SizeLimit.of(limits.max_body_bytes, "the request's body", "RAYFARM_MAX_BODY_BYTES")
    chunks = [chunk async for chunk in stream_within(request, size_limit)]
    return JsonBody(b"".join(chunks), limits)


Body = Annotated[JsonBody, Depends(_json_body)]


def body_schema(model: type[BaseModel], *, optional: bool = False) -> dict[str, Any]:
    """Make a route's `openapi_extra`, since FastAPI cannot see how a `Body` will be parsed."""
    BODY_MODELS[model] = None
    schema = {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}
    return {"requestBody": {"required": not optional, "content": {"application/json": schema}}}
