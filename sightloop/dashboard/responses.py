"""Turning values and errors into responses."""

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from sightloop.core.errors import Conflict, SightloopError


def as_json(value: object) -> Response:
    """Bytes become base64."""
    return Response(msgspec.json.encode(value), media_type="application/json")


def refusal(status: int, why: str) -> Response:
    return JSONResponse({"detail": why}, status)


def explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(422, f"{first['loc'][-1]}: {first['msg']}")
    if isinstance(error, Conflict):
        return refusal(409, str(error))
    return refusal(400 if isinstance(error, SightloopError) else 503, str(error))
