import re
from pathlib import Path

import hke_jax

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")


def test_every_public_name_is_on_the_page():
    assert set(hke_jax.__all__) <= set(re.findall(r"\w+", PAGE))
