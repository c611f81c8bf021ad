"""The server's own log: one JSON object a line, or readable text on a terminal."""

import logging
import re
import sys
from typing import Any

import structlog

from rayfarm_service.settings import Settings

_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]+(?=@)")


def configure_logging(settings: Settings) -> None:
    """Send structlog's events and every library's records to standard error, without secrets."""
    as_text = settings.log_format == "text" or (
        settings.log_format == "auto" and sys.stderr.isatty()
    )
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer = structlog.dev.ConsoleRenderer() if as_text else structlog.processors.JSONRenderer()
    secrets = [s.get_secret_value() for s in (settings.token, settings.join_token) if s]

    def render(logger: Any, method: str, event: structlog.typing.EventDict) -> str:
        line = _PASSWORD_IN_URL.sub("***", str(renderer(logger, method, event)))
        for secret in secrets:
            line = line.replace(secret, "***")
        return line

    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *shared,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, render],
        )
    )
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    # The HTTP libraries would log webhook URLs, which often hold a secret.
    for chatty in ("alembic", "httpx2", "httpcore2", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
