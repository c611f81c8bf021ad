"""API tokens. They are long and random, so a plain hash keeps a stolen database from using them."""

import hashlib
import secrets
import time

from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import NotFound
from rayfarm_service.store.records import Token, new_id
from rayfarm_service.store.tables import revoked_tokens, tokens


class TokenTable:
    """Cached in memory, since every request is authenticated."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._load()

    def __bool__(self) -> bool:
        return bool(self._by_hash)

    def all(self) -> list[Token]:
        return list(self._by_hash.values())

    def find(self, secret: str) -> Token | None:
        return self._by_hash.get(_hash(secret))

    def revoked_at(self, secret: str) -> float | None:
        return self._revoked_at.get(_hash(secret))

    def create(self, owner: str) -> tuple[Token, str]:
        """Create a token, and return it with its secret, which is not stored."""
        token, secret = Token(new_id(), owner, time.time()), f"rf_{secrets.token_urlsafe(32)}"
        with self._db.write() as connection:
            connection.execute(tokens.insert(), token._asdict() | {"sha256": _hash(secret)})
        self._load()
        return token, secret

    def revoke(self, token_id: str) -> None:
        with self._db.write(use_reserve=True) as connection:
            deleting = tokens.delete().where(tokens.c.id == token_id).returning(tokens.c.sha256)
            if not (sha256 := connection.scalar(deleting)):
                raise NotFound("there is no such token")
            connection.execute(
                revoked_tokens.insert(), {"sha256": sha256, "revoked_at": time.time()}
            )
        self._load()

    def _load(self) -> None:
        with self._db.lock:
            rows = self._db.rows(tokens.select().order_by(tokens.c.created_at))
            self._by_hash = {row.sha256: Token(row.id, row.owner, row.created_at) for row in rows}
            revoked = self._db.rows(revoked_tokens.select())
            self._revoked_at = {row.sha256: row.revoked_at for row in revoked}


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
