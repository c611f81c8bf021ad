"""The HTTP API: a thin router for each resource, over the store and the running farm."""

from rayfarm_service.api.app import create_app

__all__ = ["create_app"]
