"""What Kubernetes and arm64 need of the image, as far as its file shows."""

import re
from pathlib import Path

_, BUILD_STAGE, FINAL_STAGE = re.split(
    r"(?m)^FROM ", (Path(__file__).parents[2] / "Dockerfile").read_text()
)


def test_the_user_is_a_number_other_than_roots():
    assert re.search(r"(?m)^USER [1-9]\d*:[1-9]\d*$", FINAL_STAGE)


def test_a_compiler_is_there_for_pip_and_not_in_the_image():
    assert BUILD_STAGE.index(" g++") < BUILD_STAGE.index("pip install")
    assert "g++" not in FINAL_STAGE
