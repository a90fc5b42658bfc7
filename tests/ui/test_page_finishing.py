"""From the first answers to the download, in a real browser."""

import dataclasses
import json
import re

import numpy as np
from playwright.sync_api import expect

from hke_jax import Screen, Study
from hke_jax.models.strategy import Status
from hke_jax.storage.records import Question, Reply
from tests.browsing import button, download, open_tree, shown_question
from tests.scripted import scripted, tree_of
from tests.ui.samples import FEATURES, GROUPS, TEXTS, THIRDS
from tests.ui.test_page_sorts import PHONE
from tests.waiting import eventually


def estimating(tree, *figures):
    """Its accuracy and gain go on to the next with each answer, and it has none before the first."""

    def status(state, evidence):
        accuracy, gain = [(np.nan, np.nan), *figures][min(evidence.screens.size, len(figures))]
        return Status(accuracy=accuracy, gain=gain)

    return scripted(lambda evidence: tree)._replace(status=status)


def spend_a_minute(study, *items):
    [question] = study.ledger.show("anonymous", [Question(Screen("triplet", items))])
    study.ledger.record_once("anonymous", Reply(question.screen, [2], 60, question.id))


def test_the_estimate_its_chart_and_the_next_step_follow_the_answers_and_outlast_a_restart(
    create, visit_page
):
    strategy = estimating(
        dataclasses.replace(THIRDS, confidence=np.full(24, 0.8)), (61, 20.4), (84, 3), (93, 0.4)
    )
    page = visit_page(study := create(TEXTS, strategy, FEATURES))
    advice = page.locator(".advice")
    expect(advice).to_have_text("Next: keep answering")
    for item, words in (
        (8, "about 61% grouped right.*about 20 points"),
        (9, "about 84% grouped right.*3 points.*keep answering"),
    ):
        spend_a_minute(study, 0, 1, item)
        expect(advice).to_have_text(re.compile(words))
        eventually(lambda item=item: len(study.database.setting("estimates:", [])) == item - 7)
    spend_a_minute(study, 0, 1, 10)
    expect(advice).to_contain_text("less than a point")
    button(page, "Next: name 3 groups").click()
    expect(page.locator(".node[data-node='1'] input")).to_be_focused()

    page = visit_page(Study.open(study.workdir, strategy=strategy))
    open_tree(page)
    expect(page.locator(".guide")).to_contain_text("About 93% grouped right")
    expect(page.get_by_label("Estimated accuracy: 61% after 1 min, 93% after 3 min")).to_be_visible()


def test_on_a_phone_one_button_leads_through_names_and_an_audit_to_the_download(create, visit_page):
    tree = tree_of(24, range(4), range(4, 8), *GROUPS[1:])
    spend_a_minute(study := create(TEXTS, estimating(tree, (90, 0)), FEATURES), 0, 1, 8)
    page = visit_page(study, window=PHONE)
    button(page, "Next: name 4 groups").tap()
    for name in ("refunds", "rates", "cards", "lost"):
        expect(page.locator(".node input:focus")).to_have_value("")
        page.keyboard.type(f"{name}\n")
    button(page, "Next: audit the labels").tap()
    before = study.labels()

    for screen in range(1, 7):
        expect(page.locator(".focus")).to_contain_text(f"Audit, screen {screen} of 6")
        shown_question(page)
        [asked] = [each for each in study.ledger.waiting("anonymous") if each.audit]
        if asked.screen.kind == "check" and max(asked.screen.items) >= 8:
            page.keyboard.press("x")
        while "Show" in page.locator(".send").inner_text():
            page.locator(".send").tap()
            shown_question(page)
        page.locator(".send").tap()
    expect(page.locator(".result .figure")).to_contain_text("83% right")
    expect(page.locator(".result li")).to_contain_text("“lost” and “cards” are one concept")
    assert study.labels()[:4] + study.labels()[8:] == before[:4] + before[8:]
    button(page, "Merge them").tap()
    expect(page.locator(".guide")).to_contain_text("100% right (100 to 100%) by the audit")
    button(page, "Next: download the labels").tap()
    assert json.loads(download(page, "tree.json"))["accuracy"]["value"] == 100
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 360

    study.move_items(range(8, 16), study.tree().node_of_item[0])
    assert json.loads(download(page, "tree.json"))["accuracy"] is None
    expect(page.locator(".guide")).to_contain_text("The labels have changed since the audit")
    expect(page.locator(".guide")).not_to_contain_text("100%")
