from contextlib import ExitStack

import pytest

from support.api import running_api


@pytest.fixture
def start(tmp_path):
    """Starts an API with the given settings."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(running_api(tmp_path / "farm", **options))


@pytest.fixture
def api(start):
    return start()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For tests that do not mind what others have left on it."""
    with running_api(tmp_path_factory.mktemp("farm")) as api:
        yield api


@pytest.fixture
def locked(start):
    """With tokens. Its client is the administrator."""
    return start(token="admin-secret", join_token="join-secret")
