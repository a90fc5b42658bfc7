"""Small files of the kinds that people bring, each with its call and the right result."""

import ast
import re
from pathlib import Path

import pytest

from hke_jax import InputError
from hke_jax.data.items import load_items
from hke_jax.data.known import read_known

CALLS = sorted((Path(__file__).parents[3] / "shared" / "inputs").glob("*/call.txt"))
REFUSED = ("04-parent-child-pairs", "06-newick", "06-xml", "10-several-labels-in-a-cell")


@pytest.mark.skipif(not CALLS, reason="../shared/inputs is absent")
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.parent.name)
def test_each_is_read_rightly_or_refused(call, monkeypatch):
    monkeypatch.chdir(call.parent)
    command, expected, *_ = call.read_text().splitlines()
    flags = dict(re.findall(r"--(\w+)=(\S+)", command))
    items = load_items(flags["items"])
    arguments = items, flags.get("known"), flags.get("taxonomy"), flags.get("columns", "")
    if call.parent.name in REFUSED:
        with pytest.raises(InputError):
            read_known(*arguments)
        return
    labels, taxonomy = read_known(*arguments)
    found = {item if items.texts else items.names[item]: "|".join(label) for item, label in labels.items()}
    assert (found or sorted(map("|".join, taxonomy))) == ast.literal_eval(re.search(r"[\[{].*", expected)[0])
