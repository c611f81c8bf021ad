import pytest

from support.blender import BLENDER


@pytest.fixture(autouse=True)
def find_the_tests_blender(monkeypatch):
    monkeypatch.setenv("RAYFARM_BLENDER", BLENDER)
