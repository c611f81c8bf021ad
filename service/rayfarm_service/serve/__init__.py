"""`rayfarm serve`: a supervisor, with a Ray node and the service as its children."""

from rayfarm_service.serve.supervisor import serve

__all__ = ["serve"]
