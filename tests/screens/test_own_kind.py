"""A kind of screen that is added in this one module, as docs/architecture.md describes."""

import contextlib
import itertools

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, VirtualParticipant
from hke_jax.screens.kind import KINDS, Kind, register
from hke_jax.screens.kinds.check import CHECK
from hke_jax.study.answer_table import write_answers
from hke_jax.ui.server.app import create_app
from hke_jax.ui.service import Service
from tests.browsing import PATIENCE_MS, chromium, serving
from tests.scripted import in_stages, tree_of
from tests.studies import read_table
from tests.waiting import eventually

SCRIPT = """import { h } from "../dom.js";

export function board(app, question, views, host) {
  const buttons = ["same", "different"].map((it) => h("button", { onclick: () => host.answer(it) }, it));
  return { title: "Are these of one kind?", element: h("div", {}, views), buttons, keydown: () => false };
}
"""


class Pair(Kind):
    """Two items, which are "same" or "different"."""

    name, examples, sizes = "pair", range(1), range(2, 3)

    def checked_answer(self, screen, given):
        if given not in ("same", "different"):
            raise InputError(f"is {given!r}; give 'same' or 'different'.")
        return given

    def evidence(self, screen, answer):
        return CHECK.evidence(Screen("check", screen.items, 1), [] if answer == "same" else [1])

    def simulated(self, screen, mind, rng):
        return "different" if np.ptp(mind.read(np.array(screen.items), rng)) else "same"

    def drawn(self, rng, tree, labels, askable):
        return (Screen("pair", items) for items in itertools.combinations(np.flatnonzero(askable), 2))


@pytest.fixture
def study(tmp_path):
    Pair.script = tmp_path / "pair.js"
    Pair.script.write_text(SCRIPT)
    register(Pair())
    with Study.create(tmp_path / "study", 4, strategy=in_stages(tree_of(4, [0, 1], [2, 3]))) as study:
        yield study
    del KINDS["pair"]


def test_it_is_asked_once_simulated_stored_learned_from_and_exported(study):
    screens = study.ask_screens(10, kinds="pair")
    assert sorted(sorted(each.items) for each in screens) == list(
        map(list, itertools.combinations(range(4), 2))
    )
    assert all(len(each.forecast) == 2 for each in study.ledger.waiting(""))
    with pytest.raises(InputError, match="The answer to screen 0 is 'maybe'"):
        study.tell_screens(screens[:1], ["maybe"])

    answers = VirtualParticipant(["a", "b"], list("aabb")).answer_screens(screens, np.random.default_rng(0))
    study.tell_screens(screens, answers, source="simulated")
    assert Study.open(study.workdir).screen_answers() == (screens, answers)
    assert study.model("").evidence.screens.marked.sum() == answers.count("different") == 4
    assert study.label_basis() == ["checked"] * 4
    write_answers(study, path := study.workdir / "answers.csv")
    assert [row["pair"] for row in read_table(path)] == answers


def test_the_page_draws_it_and_takes_its_answer(study):
    with (
        contextlib.closing(Service(study, "pair")) as service,
        serving(create_app(service, "secret")) as address,
        chromium() as browser,
    ):
        (page := browser.new_page()).set_default_timeout(PATIENCE_MS)
        page.goto(address)
        page.locator("[aria-busy=false]").get_by_role("button", name="different").click()
        assert eventually(lambda: study.screen_answers()[1]) == ["different"]
