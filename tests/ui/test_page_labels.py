"""In a real browser, the labels say what the person said."""

import urllib.parse

from playwright.sync_api import expect

from hke_jax import Screen, Study
from hke_jax.ui.server.app import create_app
from tests.browsing import button, open_tree, press, serving, shown_question
from tests.scripted import in_stages, tree_of
from tests.ui.samples import THIRDS, line_up
from tests.ui.test_page_tree import answer_dialog, open_group, row


def name_the_group(page, name):
    expect(page.get_by_label("Name this group")).to_be_visible()
    shown_question(page)
    page.keyboard.press("n")
    page.keyboard.type(f"{name}\n")


def test_what_is_marked_out_of_a_named_group_stays_out_and_what_is_accepted_stays_in(visit_page, grouped):
    mixed, scattered = tree_of(24, range(12), range(12, 24)), tree_of(24, [0, 1, 2, 8, 9, 10], range(11, 24))
    screens = Screen("check", (0, 1, 2, 3, 8, 9), 3), Screen("check", (4, 5, 6, 7, 10), 3)
    page = visit_page(study := line_up(grouped(trees=[mixed, scattered]), *screens))
    press(page, "2", "3")
    name_the_group(page, "cards")
    press(page, "Enter")
    expect(page.get_by_label("Name this group")).to_have_value("cards")
    press(page, "2", "Enter")
    study.tell([0, 1, 23], 2)
    assert study.labels() == [("cards",)] * 8 + [()] * 16
    assert study.label_basis()[:8] == ["checked"] * 8


def test_a_name_is_refused_if_another_tab_has_merged_its_group_away(visit_page, grouped):
    study = line_up(grouped(), Screen("check", (0, 1, 2, 3), 3))
    study.name_node(2, "refunds")
    page = visit_page(study)
    expect(page.get_by_label("Name this group")).to_have_value("")
    other = page.context.new_page()
    other.goto(page.url)
    open_tree(other)
    open_group(other, 1, range(8))
    button(other, "Merge with…").click()
    answer_dialog(other, "refunds")
    expect(other.locator(".detail h2")).to_have_text("refunds")
    page.bring_to_front()
    name_the_group(page, "cards")
    expect(page.get_by_text("an unnamed group is now “refunds”")).to_be_visible()
    expect(page.get_by_label("Name this group")).to_have_value("refunds")
    assert list(study.node_names().values()) == ["refunds"]


def test_a_name_given_to_an_older_tree_while_the_server_is_away_is_kept(grouped, start, new_page):
    trees = THIRDS, tree_of(24, range(15, 24), range(9), range(9, 15))
    study, page = grouped(trees=trees), new_page()
    with serving(create_app(start(study), "secret")) as address:
        page.goto(address)
        open_tree(page)
        row(page, 2).locator("input").fill("refunds")
        page.keyboard.press("Enter")
        expect(page.get_by_text("8 of 24 items labelled")).to_be_visible()
        study.tell([0, 1, 23], 2)
        expect(button(page, "Show the newer tree")).to_be_visible()
    row(page, 1).locator("input").fill("cards")
    page.keyboard.press("Enter")
    restarted = Study.open(study.workdir, strategy=in_stages(*trees))
    with serving(create_app(start(restarted), "secret"), urllib.parse.urlsplit(address).port):
        expect(page.get_by_text("16 of 24 items labelled")).to_be_visible()
    assert restarted.labels()[:9] == [("cards",)] * 8 + [("refunds",)]
