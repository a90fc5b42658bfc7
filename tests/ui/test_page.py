"""The page in a real browser."""

import io
import wave

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browsing import press, serving, shown_names, shown_question
from tests.picture_files import plain, truncated_photo, write_folder
from tests.scripted import in_stages, tree_of

AWKWARD = ["a+b.png", "50%.png", "a#1.png", "Ø 猫.png", "<b>.png", "=1+1.png"]
HALVES = tree_of(6, range(3), range(3, 6))


@pytest.fixture
def pictures(tmp_path):
    return write_folder(tmp_path / "items", {name: plain(40 * tone) for tone, name in enumerate(AWKWARD)})


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def test_a_double_click_and_a_held_key_are_one_answer_each_and_the_budget_holds(start, page, pictures):
    service = start(pictures, budget=3)
    with serving(service) as url:
        page.goto(url)
        shown_question(page)
        page.locator(".card .stage").first.dblclick(delay=150)
        shown_question(page)
        for _ in range(4):
            page.keyboard.down("2")
            shown_question(page)
        page.keyboard.up("2")
        expect(page.locator(".count")).to_have_text("2 of 3 answers")
        for key in "3123s":
            press(page, key)
        expect(page.get_by_text("That was the last one")).to_be_visible()
    assert service.study.database.query("SELECT choice FROM answers") == [(0,), (1,), (2,)]


def test_the_keyboard_alone_skips_undoes_zooms_and_leaves_out(start, page, pictures):
    service = start(pictures)
    with serving(service) as url:
        page.goto(url)
        names = shown_names(page)
        press(page, "s")
        assert set(shown_names(page)) != set(names)
        press(page, "u")
        assert shown_names(page) == names
        for key in ("z", "ArrowRight", "1"):
            page.keyboard.press(key)
        expect(page.locator("dialog h2")).to_have_text(names[1])
        page.keyboard.press("Escape")
        for _ in range(7):  # Three tabs, the name, and the first card's three buttons.
            page.keyboard.press("Tab")
        press(page, "Enter")
        assert names[0] not in shown_names(page)
        assert service.study.left_out() == [service.study.item_names.index(names[0])]
        button(page.locator(".notice"), "Undo").press("Enter")
        shown_question(page)
    assert (service.study.left_out(), len(service.study.answers())) == ([], 0)


def test_all_three_items_fit_a_phone_and_a_tap_answers(start, browser, pictures):
    service = start(pictures)
    with (
        serving(service) as url,
        browser.new_page(viewport={"width": 360, "height": 640}, has_touch=True) as page,
    ):
        page.goto(url)
        names = shown_names(page)
        for part in page.locator(".card, .actions").all():
            expect(part).to_be_in_viewport(ratio=1)
        page.wait_for_timeout(350)  # Any sooner counts as the second half of a double tap.
        page.locator(".card .stage").last.tap()
        expect(page.locator(".count")).to_have_text("1 answer")
    assert [service.study.item_names[item] for item in service.study.answers()[0]] == names


def test_names_stay_text_and_with_their_tabs(start, page, pictures):
    service, markup = start(pictures, in_stages(HALVES), needs_name=True), "<img src=x>&amp;"
    with serving(service) as url:
        page.goto(url)
        page.get_by_role("textbox", name="Your name").fill(markup)
        page.keyboard.press("Enter")
        press(page, "1")
        other = page.context.new_page()
        other.goto(url)
        button(other, markup).click()
        other.get_by_role("textbox", name="Your name").fill("bob")
        other.keyboard.press("Enter")
        press(other, "1")
        page.reload()
        press(page, "1")
        button(page, "People").click()
        expect(page.locator("tbody th")).to_have_text([markup, "bob"])
        button(page, "Tree").click()
        tiles = page.locator("[data-node='0'] img")
        expect(tiles).to_have_count(6)
        loaded = "tiles => Promise.all(tiles.map(tile => tile.decode().then(() => tile.alt)))"
        assert sorted(tiles.evaluate_all(loaded)) == sorted(AWKWARD)
    assert (len(service.study.answers(markup)), len(service.study.answers("bob"))) == (2, 1)


def test_the_tree_is_named_and_corrected(start, page, pictures):
    service = start(pictures, in_stages(HALVES))
    with serving(service) as url:
        page.goto(url)
        button(page, "Tree").click()
        for node, name in ((1, "<i>low"), (2, "high")):
            page.locator(f"[data-node='{node}'] input").fill(name)
        button(page.locator("[data-node='1']"), "Open").click()
        page.get_by_role("dialog").get_by_alt_text(service.study.item_names[0]).click()
        button(page, "Move to…").click()
        page.locator(".choice", has_text="high").click()
        expect(page.locator("[data-node='2'] .facts")).to_have_text("4 items")
        assert service.study.labels()[:2] == [("high",), ("<i>low",)]

        button(page.locator("[data-node='1']"), "Move").click()
        page.locator(".choice", has_text="high").click()
        expect(page.locator(".notice")).to_contain_text("Moved the group")
        assert service.study.labels()[1] == ("high", "<i>low")
        button(page, "Undo").click()
        expect(page.locator("[data-node='2'] .facts")).to_have_text("4 items")

        button(page.locator("[data-node='2']"), "Open").click()
        page.locator(".member img").first.click()
        button(page, "Leave out").click()
        expect(page.locator("[data-node='0'] .facts")).to_have_text("5 items")
        button(page, "Bring back").click()
        expect(page.locator("[data-node='0'] .facts")).to_have_text("6 items")


def test_a_newer_tree_waits_and_the_page_asks_about_a_conflict(start, page):
    service = start(12, in_stages(tree_of(12, range(3), range(3, 12)), tree_of(12, range(4), range(4, 12))))
    service.study.move_item(11, 2)
    with serving(service) as url:
        page.goto(url)
        button(page, "Tree").click()
        page.locator("[data-node='2'] input").fill("few")
        page.keyboard.press("Enter")
        expect(page.get_by_text("4 of 12 items labelled")).to_be_visible()
        service.study.tell([[0, 1, 11], [9, 11, 0], [8, 11, 1]], [2, 2, 2])
        button(page, "Show the newer tree").click()
        expect(page.get_by_text("5 of 12 items labelled")).to_be_visible()
        expect(page.locator(".conflict")).to_contain_text("Moved 1 item to “few”")
        button(page, "Keep it").click()
        expect(page.locator(".conflict")).to_have_count(0)
    assert [item for item, label in enumerate(service.study.labels()) if label] == [0, 1, 2, 3, 11]


def test_a_damaged_picture_is_never_put_to_a_person(start, page, tmp_path):
    files = {f"{tone}.png": plain(tone) for tone in range(3)} | {"damaged.jpg": truncated_photo()}
    with serving(start(write_folder(tmp_path / "items", files))) as url:
        page.goto(url)
        assert sorted(shown_names(page)) == ["0.png", "1.png", "2.png"]
        press(page, "1")
        expect(page.get_by_text("No questions are left")).to_be_visible()


def test_anchored_questions_about_texts(start, page, tmp_path):
    texts = ["<script>one</script>", "two & two", "ثلاثة"]
    service = start(texts, kind="anchored", features=np.eye(3))
    with serving(service) as url:
        page.goto(url)
        shown_question(page)
        anchor, far, near = map(texts.index, page.locator(".card .text").all_inner_texts())
        for key in "32":
            press(page, key)
    assert service.study.answers(kind="anchored").tolist() == [[anchor, near, far]]


def test_clips_play_in_turn(start, page, tmp_path):
    def clip(frames):
        buffer = io.BytesIO()
        with wave.open(buffer, "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(bytes(2 * frames))
        return buffer.getvalue()

    clips = write_folder(tmp_path / "clips", {f"{frames}.wav": clip(frames) for frames in (400, 800, 1200)})
    with serving(start(clips)) as url:
        page.goto(url)
        press(page, "p")
        expect(page.locator("audio").last).to_have_js_property("ended", True)
        durations = page.locator("audio").evaluate_all("players => players.map(player => player.currentTime)")
    assert sorted(durations) == pytest.approx([0.05, 0.1, 0.15])
