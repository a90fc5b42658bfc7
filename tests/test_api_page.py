import re
from pathlib import Path

import hke_jax

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), {})
    assert len(hke_jax.Study.open("first").answers()) == 120


def test_every_public_name_is_on_the_page():
    assert set(hke_jax.__all__) <= set(re.findall(r"\w+", PAGE))
