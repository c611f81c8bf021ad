import pytest

from support.importing import without_child

__all__ = ["without_child"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch, without_child):
    monkeypatch.chdir(tmp_path)
