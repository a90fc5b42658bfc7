"""Sorting, and labelling on a check, in a real browser."""

import contextlib
import math
import urllib.parse

import pytest
from playwright.sync_api import expect

from hke_jax import Screen, Study
from hke_jax.storage.records import Question
from hke_jax.ui.server.app import create_app
from hke_jax.ui.service import Service
from tests.browsing import button, press, serving, shown_question
from tests.scripted import in_stages
from tests.ui.samples import THIRDS, line_up, write_pictures
from tests.ui.test_access import Site

CARD, REFUND, RATE = ("cards", "lost"), ("refund",), ("<b &amp; rate/fee",)
SORT = Screen("sort", (0, 1, 8, 9, 16, 17), offers=[[CARD, REFUND]] * 3 + [[REFUND, CARD], [], []])
CHECK = Screen("check", (2, 3, 4, 5, 10, 18), 3)
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}


def tags(page):
    shown_question(page)
    return page.locator(".tag").evaluate_all("tags => tags.map(tag => tag.hidden ? '' : tag.textContent)")


def test_a_sort_by_keys_alone(visit_widget, grouped):
    page = visit_widget(study := line_up(grouped(), SORT, CHECK))
    shown_question(page)
    page.locator(".hke").focus()
    expect(page.locator(".group h2")).to_have_text(["No label yet", "cards > lost", "refund"])
    press(page, "Enter")
    expect(page.locator(".notice")).to_contain_text("needs a label")

    # The letters of Skip and Undo are typed here, and a label that is half typed is not lost to Send.
    page.keyboard.type("sub")
    page.locator(".send").click()
    expect(page.locator(".notice")).to_contain_text("Pick the label that you typed")
    page.keyboard.press("Escape")
    page.keyboard.type(f"/{RATE[0]}\n")
    press(page, "1", "ArrowDown", "0", "2")
    assert tags(page) == [RATE[0], RATE[0], "", "Unsure", "refund", ""]

    page.keyboard.type("refunds\n")
    expect(page.locator(".near")).to_contain_text("There is “refund” already")
    page.keyboard.press("Enter")
    press(page, "Home", "ArrowDown", "Shift+ArrowDown")
    page.keyboard.type("Lost > abroad\n")
    press(page, "Control+z", "Control+y")
    expect(page.locator(".notice")).to_have_text("Redone: Labelled 2 items “cards > lost > abroad”")
    press(page, "Enter")
    abroad = (*CARD, "abroad")
    assert study.screen_answers() == ([SORT], [[abroad, None, REFUND, REFUND, RATE, abroad]])

    press(page, "2", "l")
    page.keyboard.type("abr\n")
    press(page, "Enter")
    assert study.screen_answers()[0][1:] == [CHECK, Screen("sort", [10])]
    assert study.screen_answers()[1][1:] == [[4], [abroad]]
    expect(page.locator(".count")).to_have_text("2 answers")


def test_completion_never_makes_a_near_duplicate_unnoticed(visit_page, grouped):
    labels = ["refund", "card lost", "c", "group 1", ("bank", "fees"), ("shop", "fees")]
    study = line_up(grouped(), Screen("sort", [20], offers=[[labels[-1]]]))
    study.set_labels(dict(enumerate(labels)))
    page = visit_page(study)
    shown_question(page)
    expect(page.locator(".group h2")).to_have_text("shop > fees")
    taken_by_enter = {
        **dict.fromkeys(["ref", "REFUND"], "refund"),
        **dict.fromkeys(["refunds", "refnud", "réfund", "card-lost!", "c++", "refunds > late"]),
        "lost card": "card lost",
        "ba > f": "bank > fees",
        "hotel > fees": "Newhotel > fees",
        "shops > fee": None,
        "group 2": "Newgroup 2",
        "refund/late": "Newrefund/late",
    }
    for typed, label in taken_by_enter.items():
        page.get_by_role("combobox").fill(typed)
        assert page.locator("[aria-selected=true]").all_text_contents() == [label] * bool(label), typed
    page.get_by_role("combobox").fill("refunds")
    for warnings in (1, 0):
        page.keyboard.press("Shift+Enter")
        expect(page.locator(".open .near")).to_have_count(warnings)
    assert tags(page) == ["refunds"]


def test_an_unlikely_offer_is_no_heading_and_an_undone_label_no_offer(visit_page, grouped):
    study, typo = grouped(), ("refnud",)
    offers = [[CARD], [CARD, REFUND], [REFUND], [typo, CARD]]
    study.ledger.show(
        "anonymous", [Question(Screen("sort", range(4), offers=offers), [0.5, 0.95, math.nan, 0.1])]
    )
    page = visit_page(line_up(study, Screen("sort", [9])))
    shown_question(page)
    page.keyboard.type("refnud\n")
    press(page, "Enter")
    expect(page.locator(".group h2")).to_have_text(["No label yet", "cards > lost", "refnud"])
    press(page, "Control+z")
    page.keyboard.type("fee\n")
    press(page, "Enter")
    expect(page.locator(".group h2")).to_have_text(["No label yet", "cards > lost"])
    expect(page.locator(".send")).to_contain_text("2 still to label")
    press(page, "2", "1", "Enter")
    screens, answers = study.screen_answers()
    assert (screens[1].offers[3], answers[1]) == ((CARD,), [CARD, REFUND, REFUND, CARD])


def test_a_heading_shows_its_group_and_is_renamed_with_all_its_offers(visit_page, grouped):
    study = line_up(grouped(), sort := SORT.at(range(4)), Screen("sort", [10], offers=[[REFUND]]), CHECK)
    study.set_labels(dict.fromkeys(range(2, 8), CARD) | dict.fromkeys(range(11, 16), REFUND))
    page = visit_page(study)
    expect(page.locator(".tally")).to_contain_text("groups")
    press(page, "End", "=")
    expect(page.locator("dialog")).to_contain_text("8 items")
    expect(page.locator("dialog li").first).to_contain_text("refund")
    page.keyboard.press("Escape")
    press(page, "ArrowUp", "2", "F2")
    page.get_by_role("textbox", name="Name").fill("money back")
    page.keyboard.press("Enter")
    expect(page.locator(".group h2")).to_have_text(["cards > lost", "money back"])
    assert tags(page) == ["", "", "money back", ""]
    press(page, "Enter")
    expect(page.locator(".group h2")).to_have_text("money back")
    [stored], [answer] = study.screen_answers()
    assert answer == [CARD, CARD, ("money back",), ("money back",)]
    assert (stored.items, stored.offers[3]) == (sort.items, (("money back",), CARD))

    # A named group is given another's name only when that is confirmed.
    press(page, "Enter", "n")
    page.keyboard.type("mon\n")
    button(page, "Keep the old name").click()
    expect(page.get_by_label("Name this group")).to_have_value("lost")
    assert REFUND not in study.labels() and study.labels()[2] == CARD


def test_a_guest_sorts_pictures_on_a_phone_and_sees_all_before_sending(
    start, stack, new_page, grouped, tmp_path
):
    sort = Screen("sort", range(20), offers=[["bird", "cat"]] * 20)
    study = line_up(grouped(write_pictures(tmp_path / "items")), sort, CHECK, person="gus")
    study.set_labels({23: "dog"})
    site, page = Site(start(study, kind="screens")), new_page(**PHONE)
    page.goto(stack.enter_context(serving(site.app)).replace("secret", site.link("gus")))
    shown_question(page)
    assert not any(words in page.locator(".hke").inner_html() for words in (".png", "Rename", "Leave"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    entries = page.locator(".entry")
    entries.nth(1).tap()
    button(page, "cat").tap()
    entries.nth(3).get_by_role("checkbox").tap()
    entries.nth(4).tap()
    page.get_by_role("combobox").tap()
    page.get_by_role("option", name="dog").tap()
    while "Show" in page.locator(".send").inner_text():
        shown_question(page)
        page.locator(".send").tap()
    expect(entries.last).to_be_in_viewport()
    assert study.screen_answers() == ([], [])
    shown_question(page)
    page.locator(".send").tap()
    expect(page.locator(".check")).to_be_visible()
    assert [name for (name,) in study.screen_answers()[1][0]] == ["bird", "cat", "bird", "dog", "dog"] + [
        "bird"
    ] * 15


@pytest.fixture
def restartable(grouped, new_page):
    """A page, and a context in which its server runs, each time on a study that is opened anew."""
    with line_up(grouped(), SORT, CHECK, Screen("triplet", (6, 7, 20))) as study:
        workdir, port, page = study.workdir, 0, new_page()

    @contextlib.contextmanager
    def running():
        nonlocal port
        with (
            Study.open(workdir, strategy=in_stages(THIRDS)) as study,
            contextlib.closing(Service(study)) as service,
            serving(create_app(service, "secret"), port) as address,
        ):
            if not port:
                port = urllib.parse.urlsplit(address).port
                page.goto(address)
            expect(page.locator(".unsent")).to_be_hidden()
            yield study

    return page, running


def test_drafts_undo_and_redo_outlast_reloads_and_the_server(restartable):
    page, running = restartable
    notice, sorted_tags = page.locator(".notice"), ["fee", "Unsure", "refund", "", "", ""]
    with running():
        shown_question(page)
        page.keyboard.type("fee\n")
    press(page, "0", "2")
    with running():
        page.reload()
        assert tags(page) == sorted_tags
    page.keyboard.press("Enter")
    expect(page.locator(".unsent")).to_contain_text("Not sent yet: 1 answer")
    for _ in range(3):
        page.keyboard.press("Control+z")
    expect(notice).to_contain_text("Nothing was changed")

    with running() as study:
        press(page, "2", "l")
        page.keyboard.type("fee\n")
        page.locator(".card .leave").last.click()
        press(page, "Enter")
        answers = study.screen_answers()
        assert answers[1] == [[REFUND, CARD, CARD, REFUND, ("fee",), None], [4], [("fee",)]]
    expect(page.locator(".unsent")).to_be_visible()
    press(page, "u")
    expect(notice).to_contain_text("Nothing was changed")

    with running() as study:
        page.evaluate("localStorage.clear()")
        page.reload()
        assert study.screen_answers() == answers
        press(page, "u")
        expect(notice).to_have_text("Undone: Sent “1 out of place”")
        assert [tag for tag in tags(page) if tag] == ["feeL"]
        expect(page.locator(".card").last).to_have_attribute("data-mark", "gone")
        assert study.screen_answers()[0] == [SORT]
        study.bring_back([18])
        press(page, "u")
        expect(notice).to_contain_text("That was undone already: Left out")
        press(page, "u")
        assert (tags(page), study.screen_answers()) == (sorted_tags, ([], []))
        press(page, "Control+y", "r")
        assert study.screen_answers() == answers
