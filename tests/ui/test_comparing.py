"""The People view, and the calls behind it."""

import threading

from playwright.sync_api import expect

from hke_jax import Screen
from hke_jax.storage.records import Reply
from tests.browsing import button
from tests.scripted import in_stages, scripted, tree_of
from tests.waiting import eventually

HALVES = tree_of(12, range(6), range(6, 12))
FINER = tree_of(12, range(6), range(6, 12), range(3))
CHECKS = [
    Screen("check", (0, 1, 3, 4), 1),
    Screen("check", (2, 1, 4, 5), 1),
    Screen("check", (0, 2, 5, 3), 1),
]


def compared(service):
    return eventually(lambda: not (reply := service.call("compare", {}))["learning"] and reply)


def timed(study, person, *times, source="person"):
    replies = [Reply(Screen("triplet", (0, 1, 2 + row)), [2], each) for row, each in enumerate(times)]
    study.ledger.record(person, replies, source)


def test_a_difference_shows_once_both_were_asked_and_goes_with_an_exclusion(start):
    service = start(strategy=scripted(lambda evidence: FINER if evidence.screens.marked.any() else HALVES))
    service.study.tell_screens(CHECKS, [[2, 3]] * 3, "ann")
    service.study.tell([6, 7, 0], 2, "bob")
    reply = compared(service)
    assert [(row["name"], row["answered"]) for row in reply["people"]] == [("ann", 3), ("bob", 1)]
    assert reply["disagreements"] == []
    service.study.tell_screens(CHECKS, [[]] * 3, "bob")
    [difference] = compared(service)["disagreements"]
    assert (difference["person"], difference["lacking"]) == ("ann", ["bob"])
    sides = [sorted(item["id"] for item in side["items"]) for side in (difference, difference["rival"])]
    assert sides == [[0, 1, 2], [3, 4, 5]]
    reply = service.call("compare", {"most": 0})
    assert (reply["disagreements"], reply["disagreement_count"]) == ([], 1)
    service.study.exclude("bob")
    reply = service.call("compare", {})
    assert ([row["excluded"] for row in reply["people"]], reply["disagreements"]) == ([False, True], [])


def test_a_crowd_is_listed_before_any_model_and_reliability_fills_in(start, create):
    may_learn = threading.Event()
    study = create(
        12, in_stages(HALVES)._replace(update=lambda key, state, evidence: may_learn.wait() + state)
    )
    for number in range(25):
        timed(study, f"person {number}", 1, 2)
    service = start(study)
    try:
        reply = service.call("compare", {})
    finally:
        may_learn.set()
    assert [(row["seconds_each"], row["reliability"]) for row in reply["people"]] == [(1.5, None)] * 25
    rows = compared(service)["people"]
    assert {row["name"]: row["reliability"] for row in rows} == {
        name: round(value, 3) for name, value in study.reliabilities().items()
    }
    assert len({row["agreement"] for row in rows}) == 1 and reply["compared"] == 12


def test_the_view_sorts_by_keyboard_marks_people_and_downloads_their_answers(create, visit_page):
    study = create(12, in_stages(HALVES))
    timed(study, "slow", 30, 30)
    timed(study, "program", None, source="model")
    timed(study, "quick", 1, 2, 3)
    study.exclude("slow")
    page = visit_page(study)
    expect(page.locator(".known button")).to_have_text(["slow", "quick"])
    button(page, "People").click()
    names = page.locator("tbody th button")
    expect(page.locator("tbody .marks")).to_have_text(["excluded", "model-labelled", ""])
    expect(page.locator("tbody tr").first).to_contain_text("30.0 s")

    button(page, "Speed").focus()
    for direction, order in (("ascending", ["quick", "slow"]), ("descending", ["slow", "quick"])):
        page.keyboard.press("Enter")
        expect(names).to_have_text([*order, "program"])
        expect(page.get_by_role("columnheader", name="Speed")).to_have_attribute("aria-sort", direction)
    timed(study, "late", 60)
    expect(names).to_have_text(["late", "slow", "quick", "program"])
    expect(button(page, "Speed")).to_be_focused()
    button(page, "Answers").click()
    expect(names).to_have_text(["quick", "slow", "program", "late"])

    with page.expect_download() as event:
        button(page, "Download the answers").click()
    assert (event.value.suggested_filename, len(event.value.path().read_text().splitlines())) == (
        "answers.csv",
        8,
    )
