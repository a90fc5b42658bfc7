"""Answering in a real browser. Tests that take `visit` run on the page and in the widget."""

import numpy as np
import pytest
from playwright.sync_api import expect

from hke_jax import Screen
from tests.browsing import button, open_tree, press, shown_names, shown_question
from tests.picture_files import plain, write_folder
from tests.scripted import in_stages, tree_of
from tests.ui.samples import TEXTS, line_up, write_pictures

TRIPLETS = [Screen("triplet", (first, first + 1, 23)) for first in range(6)]
CHECK = Screen("check", (0, 1, 2, 3, 4, 5, 6, 8, 9, 16, 17), 3)
OTHER_CHECK = Screen("check", (1, 2, 3, 7, 18), 3)
AWKWARD = ["a+b.png", "50%.png", "a#1.png", "Ø 猫.png", "<b>.png", "=1+1.png"]

# The second press comes in the very moment in which the next screen is put on the page.
_TAP_TWICE = """view => new Promise((resolve) => {
  const tap = () => view.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
  const watcher = new MutationObserver(() => (watcher.disconnect(), tap(), resolve()));
  watcher.observe(view, { attributeFilter: ["data-question"] });
  tap();
  tap();
})"""


def shown_items(page):
    shown_question(page)
    return tuple(map(TEXTS.index, page.locator(".card .text").all_text_contents()))


def marks(page):
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.mark)")


def test_a_triplet_explains_itself_and_has_five_answers(visit_page, grouped):
    page = visit_page(study := line_up(grouped(), *TRIPLETS))
    expect(page.locator(".hint")).to_contain_text("Pick the odd one out")
    press(page, "3", "a", "d", "s")
    button(page, "Choose 2").click()
    shown_question(page)
    button(page, "All alike").click()
    expect(page.locator(".tally")).to_contain_text("5 answers")
    assert study.screen_answers() == ([*TRIPLETS[:3], *TRIPLETS[4:]], [[2], [], [0, 1, 2], [1], []])


def test_a_check_is_marked_named_and_sent(visit, grouped):
    page = visit(study := line_up(grouped(), CHECK, OTHER_CHECK))
    expect(page.locator(".examples .text")).to_have_text(TEXTS[:3])
    expect(page.locator(".hint")).to_contain_text("None may be out of place, or all")
    press(page, "x")
    assert marks(page) == [""] * 3 + ["odd"] * 8
    press(page, "x", "5", "6", "Shift+Digit7")
    page.locator(".card .stage").last.click()
    expect(page.get_by_label("Name this group")).to_be_visible()
    page.keyboard.press("n")
    page.keyboard.type("<i 1 card\n")
    press(page, "Enter")

    # The unsure item is not in the answer at all.
    assert study.screen_answers() == ([Screen("check", np.delete(CHECK.items, 9), 3)], [[7, 8, 9]])
    assert shown_items(page) == OTHER_CHECK.items
    expect(page.get_by_label("Name this group")).to_have_value("<i 1 card")
    assert study.labels()[7:9] == [("<i 1 card",), ()]
    for words in ("3 groups found", "7 of 24 items checked", "0 minutes"):
        expect(page.locator(".tally")).to_contain_text(words)

    press(page, "u")
    assert marks(page) == [""] * 7 + ["odd", "odd", "unsure", "odd"]
    press(page, "u")
    expect(page.get_by_label("Name this group")).to_have_value("")
    assert (study.screen_answers(), study.node_names()) == (([], []), {})


def test_a_double_tap_and_a_held_key_are_one_answer_each_and_the_budget_holds(visit_page, grouped):
    page = visit_page(study := line_up(grouped(), *TRIPLETS), budget=4)
    shown_question(page)
    page.locator(".questions").evaluate(_TAP_TWICE)
    shown_question(page)
    page.locator(".card .stage").last.dblclick(delay=50)
    for _ in range(3):
        shown_question(page)
        page.keyboard.down("2")
    page.keyboard.up("2")
    press(page, *"a12s")
    expect(page.get_by_text("That was the last one")).to_be_visible()
    assert study.screen_answers() == (TRIPLETS[:4], [[0], [2], [1], []])


def test_a_second_enter_or_click_sends_no_unread_screen_and_says_so(visit_page, grouped):
    study = line_up(grouped([f"{text} " * 20 for text in TEXTS]), CHECK, OTHER_CHECK, *TRIPLETS)
    (page := visit_page(study)).clock.install()
    first = shown_question(page)
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 5)
    page.keyboard.press("Enter")
    expect(page.locator(".questions")).not_to_have_attribute("data-question", first)
    page.clock.run_for(400)
    page.locator(".send").click()
    page.clock.run_for(1000)
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_contain_text("Not counted")

    # Whoever marks something has looked.
    page.keyboard.type("2\n")
    expect(page.locator(".count")).to_have_text("2 answers")
    assert study.screen_answers() == ([CHECK, OTHER_CHECK], [[], [4]])


def test_items_are_not_judged_without_an_example_to_belong_with(visit_page, grouped):
    lone = Screen("check", (20, 21, 5), 1)
    page = visit_page(study := line_up(grouped(), lone, CHECK, OTHER_CHECK))
    press(page, "2", "Shift+KeyQ")
    expect(page.locator(".send")).to_contain_text("Skip: no example is left")
    press(page, "Enter", "1", "q", "w", "e")
    expect(page.locator(".send")).to_contain_text("Send: not a group")
    press(page, "Enter", "g")
    refused = [Screen("check", each.items[:3], 3) for each in (CHECK, OTHER_CHECK)]
    assert study.screen_answers() == (refused, [[0, 1, 2]] * 2)
    assert study.ledger.unsure_items() == {"anonymous": {20}}


def test_undo_takes_back_one_action_with_each_click(visit_widget, grouped):
    page = visit_widget(study := line_up(grouped(), *TRIPLETS))
    press(page, *"1111")
    button(page, "Undo").click(click_count=3)
    assert (shown_items(page), study.screen_answers()[0]) == (TRIPLETS[1].items, TRIPLETS[:1])

    button(page, "Leave this item out").last.click()
    press(page, "Space", "Enter")
    assert 23 not in shown_items(page) and study.left_out() == [23]
    press(page, "u")
    assert (study.left_out(), study.screen_answers()[0]) == ([], TRIPLETS[:1])
    assert shown_items(page) == TRIPLETS[1].items


def test_keys_work_after_any_click_in_any_script_and_only_mark_in_the_zoom(visit, grouped):
    page = visit(study := line_up(grouped(), CHECK, *TRIPLETS))
    for name in ("Questions", "Mark all", "Clear all", "Mark 1"):
        shown_question(page)
        button(page, name).click()
    button(page, "Zoom (Z)").first.click()
    for key in ("ArrowRight", "Shift+Space", "s", "Enter", "2"):
        page.keyboard.press(key)
    expect(page.locator("dialog .text")).to_have_text(TEXTS[4])
    expect(button(page, "Out of place")).to_have_attribute("aria-pressed", "true")
    button(page, "Close").click()
    expect(page.locator("dialog")).to_have_count(0)
    assert marks(page)[:6] == ["", "unsure", "", "odd", "odd", ""]
    press(page, "u", "u", "3", "Enter")
    page.locator(".questions").dispatch_event("keydown", {"key": "ф", "code": "KeyA"})
    shown_question(page)
    assert study.screen_answers() == ([CHECK, TRIPLETS[0]], [[3, 5], []])


def test_an_unsent_answer_is_called_so_and_outlasts_a_reload(visit, grouped):
    page = visit(study := line_up(grouped(), *TRIPLETS))
    press(page, "1")
    page.context.set_offline(True)
    page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_contain_text("Not sent yet: 1 answer")
    address = page.url
    page.goto("about:blank")
    assert len(study.answers()) == 1
    page.context.set_offline(False)
    page.goto(address)
    assert shown_items(page) == TRIPLETS[2].items
    assert study.screen_answers() == (TRIPLETS[:2], [[0], [1]])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_second_tab_says_that_its_answer_came_too_late_and_can_give_it_again(visit_page, grouped):
    page = visit_page(study := line_up(grouped(), *TRIPLETS))
    other = page.context.new_page()
    other.goto(page.url)
    shown_question(other)
    press(page, "1")
    press(other, "2")
    expect(other.locator(".warning")).to_contain_text("answered this screen in another tab")
    assert study.screen_answers() == (TRIPLETS[:1], [[0]])
    button(other, "Answer again").click()
    press(other, "2")
    assert study.screen_answers() == (TRIPLETS[:1], [[1]])


def test_each_screen_and_each_zoomed_text_starts_unscrolled(visit_page, grouped):
    page = visit_page(line_up(grouped([f"{text} " * 900 for text in TEXTS]), *TRIPLETS))
    stage, zoomed = page.locator(".card .stage").first, page.locator("dialog .stage")
    shown_question(page)
    assert stage.evaluate("stage => (stage.scrollTop = 50, stage.scrollTop)") == 50
    press(page, "1", "z")
    expect(stage).to_have_js_property("scrollTop", 0)
    expect(zoomed).to_contain_text(TEXTS[1])
    assert zoomed.evaluate("stage => (stage.scrollTop = 50, stage.scrollTop)") == 50
    page.keyboard.press("ArrowRight")
    expect(zoomed).to_contain_text(TEXTS[2])
    expect(zoomed).to_have_js_property("scrollTop", 0)


@pytest.mark.parametrize("kind", ["pictures", "long texts"])
def test_screens_fit_a_laptop_and_a_phone(visit_page, grouped, tmp_path, kind):
    items = (
        write_pictures(tmp_path / "items", (300, 400))
        if kind == "pictures"
        else [f"{t} " * 80 for t in TEXTS]
    )
    study = line_up(grouped(items), CHECK, *TRIPLETS)
    page = visit_page(study, window={"viewport": {"width": 1280, "height": 620}, "has_touch": True})
    outside = """parts => parts.map(part => part.getBoundingClientRect())
      .filter(box => box.left < 0 || box.right > innerWidth || (TALL && box.bottom > innerHeight)).length"""
    parts = page.locator(".card, .actions button")
    shown_question(page)
    example, item = (page.locator(f".{part} .stage").first.bounding_box() for part in ("examples", "others"))
    assert all(example[side] >= item[side] - 1 for side in ("width", "height"))
    assert parts.evaluate_all(outside.replace("TALL", "true")) == 0

    page.set_viewport_size({"width": 360, "height": 640})
    assert parts.evaluate_all(outside.replace("TALL", "false")) == 0
    expect(page.locator(".send")).not_to_be_in_viewport()  # Not before the last item has been in sight.
    page.locator(".card .stage").last.tap()
    expect(page.locator(".examples .card").first).to_be_in_viewport(ratio=1)
    page.locator(".send").tap()
    expect(page.locator(".questions")).to_have_attribute("data-kind", "triplet")
    shown_question(page)
    assert parts.evaluate_all(outside.replace("TALL", "true")) == 0
    page.locator(".card .stage").last.tap()
    expect(page.locator(".count")).to_have_text("2 answers")
    assert study.screen_answers()[1] == [[10], [2]]


def test_forced_triplets_have_no_other_answers_and_texts_stay_text(visit_widget, create):
    texts = ["<script>one</script>", "two & two", "ثلاثة"]
    page = visit_widget(study := create(texts, features=np.eye(3)), kind="anchored")
    shown_question(page)
    anchor, far, near = map(texts.index, page.locator(".card .text").all_inner_texts())
    press(page, *"ad32")
    assert study.answers(kind="anchored").tolist() == [[anchor, near, far]]


def test_names_stay_text_and_with_their_tabs(visit_page, create, tmp_path):
    pictures = write_folder(tmp_path / "items", {name: plain(40 * n) for n, name in enumerate(AWKWARD)})
    study, markup = create(pictures, in_stages(tree_of(6, range(3), range(3, 6)))), "<img src=x>&amp;"
    page = visit_page(study, "odd_one_out", needs_name=True)
    page.get_by_role("textbox", name="Your name").fill(markup)
    page.keyboard.press("Enter")
    first = shown_names(page)
    press(page, "3")
    other = page.context.new_page()
    other.goto(page.url)
    button(other, markup).click()
    other.get_by_role("textbox", name="Your name").fill("bob")
    other.keyboard.press("Enter")
    expect(button(other, "bob")).to_be_visible()
    press(other, "1")
    page.reload()
    press(page, "1")
    button(page, "People").click()
    expect(page.locator("tbody th")).to_have_text([markup, "bob"])
    open_tree(page)
    loaded = "tiles => Promise.all(tiles.map(tile => tile.decode().then(() => tile.alt)))"
    assert sorted(page.locator(".member img").evaluate_all(loaded)) == sorted(AWKWARD)
    assert [study.item_names[item] for item in study.answers(markup)[0]] == first
    assert (len(study.answers(markup)), len(study.answers("bob"))) == (2, 1)
