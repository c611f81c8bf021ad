import hashlib

import pytest

from rayfarm_core.assembly import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.resources import Asset
from rayfarm_core.scene import parse


@pytest.fixture(scope="session")
def cache():
    return LruCache(1 << 28)


@pytest.fixture
def assemble_document(tmp_path, cache):
    """Assemble a document, with its files given as text or bytes by name."""

    def assemble_document(document, frame=1, files=None, cache=cache):
        assets = {}
        for name, content in (files or {}).items():
            data = content.encode() if isinstance(content, str) else content
            digest = hashlib.sha256(data).hexdigest()
            assets[name] = Asset(digest, tmp_path / digest)
            assets[name].path.write_bytes(data)
        return assemble(parse(document), frame, assets, cache)

    return assemble_document
