"""Pictures and clips in a real browser."""

import threading

import numpy as np
import pytest
from playwright.sync_api import expect

from hke_jax import Screen
from hke_jax.ui.media import open_media
from tests.browsing import button, open_tree, press, shown_names, shown_question
from tests.picture_files import plain, truncated_photo, write_folder
from tests.ui.samples import clip, line_up, write_pictures
from tests.waiting import eventually

_TONE = """async picture => {
  await picture.decode();
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  canvas.drawImage(picture, 0, 0);
  return canvas.getImageData(0, 0, 1, 1).data[0];
}"""


def test_each_zoomed_picture_starts_unmagnified(visit, grouped, tmp_path):
    page = visit(grouped(write_pictures(tmp_path / "items")))
    names, stage = shown_names(page), page.locator("dialog .stage")
    page.keyboard.press("z")
    stage.get_by_alt_text(names[0]).click()
    expect(stage).to_have_class("stage magnified")
    page.keyboard.press("ArrowRight")
    expect(stage.get_by_alt_text(names[1])).to_be_visible()
    expect(stage).to_have_class("stage")


def test_a_changed_picture_is_not_shown_from_a_cache(visit, create, tmp_path):
    folder = write_folder(tmp_path / "items", {f"{tone}.png": plain(tone) for tone in (10, 20, 30)})
    page = visit(study := create(folder))
    picture, before = page.locator(".member").get_by_alt_text("10.png", exact=True), study.catalogue
    open_tree(page)
    expect(picture).to_have_js_property("naturalWidth", 8)
    (folder / "10.png").write_bytes(plain(200, size=(9, 9)))
    eventually(lambda: study.rescan() or study.catalogue is not before)
    open_tree(page)
    expect(picture).to_have_js_property("naturalWidth", 9)
    assert picture.evaluate(_TONE) == 200


def test_the_widget_fetches_a_lists_pictures_from_the_top_down(visit_widget, create, tmp_path, monkeypatch):
    fetched = []
    monkeypatch.setattr(
        "hke_jax.ui.service.open_media", lambda *given: fetched.append(given[1:]) or open_media(*given)
    )
    page = visit_widget(create(write_folder(tmp_path / "items", {f"{n}.png": plain(n) for n in range(40)})))
    open_tree(page)
    expect(page.locator(".member img[src]")).to_have_count(40)
    listed = page.locator(".member").evaluate_all("all => all.map(each => +each.dataset.item)")
    turns = [fetched.index((item, "tile")) for item in listed]
    assert np.median(turns[:20]) < np.median(turns[20:])


def test_a_damaged_picture_is_never_put_to_a_person(visit, create, tmp_path):
    files = {f"{tone}.png": plain(tone) for tone in range(3)} | {"damaged.jpg": truncated_photo()}
    page = visit(create(write_folder(tmp_path / "items", files)), "odd_one_out")
    assert sorted(shown_names(page)) == ["0.png", "1.png", "2.png"]
    press(page, "1")
    expect(page.get_by_text("No questions are left")).to_be_visible()


def test_clips_play_in_turn_and_keys_work_after_a_click_on_a_player(visit, create, tmp_path):
    clips = {f"{frames}.wav": clip(frames) for frames in (400, 800, 1200)}
    page = visit(study := create(write_folder(tmp_path / "clips", clips)))
    players = page.locator("audio")
    expect(players).to_have_count(3)
    for player in players.all():
        expect(player).to_have_js_property("readyState", 4)
    press(page, "p")
    expect(players.last).to_have_js_property("ended", True)
    played = players.evaluate_all("players => players.map(player => player.currentTime)")
    assert sorted(played) == pytest.approx([0.05, 0.1, 0.15])

    players.first.click(position={"x": 25, "y": 27})
    expect(page.locator(".hke")).to_be_focused()
    press(page, "2")
    assert study.screen_answers()[1] == [[1]]


def test_on_a_phone_a_clip_can_be_marked_and_one_key_plays_or_stops_it(visit_page, create, tmp_path):
    clips = write_folder(tmp_path / "clips", {f"{n}.wav": clip(400_000 + n) for n in range(3)})
    study = line_up(create(clips), Screen("check", range(3), 1))
    page = visit_page(study, window={"viewport": {"width": 360, "height": 640}, "has_touch": True})
    players, playing = page.locator("audio"), page.locator(".playing")
    expect(players.last).to_have_js_property("readyState", 4)
    press(page, "p")
    expect(players.first).to_have_class("playing")
    button(page, "Stop").tap()
    expect(playing).to_have_count(0)
    press(page, "ArrowRight")
    expect(players).to_have_class(["", "playing", ""])
    press(page, ".")
    expect(playing).to_have_count(0)
    button(page, "Mark 2").tap()
    press(page, "Enter")
    assert study.screen_answers()[1] == [[2]]


def test_stalled_clips_do_not_hold_up_an_answer(visit_page, create, tmp_path, monkeypatch):
    stalled, release = [], threading.Event()

    def stall(catalogue, item, size):
        stalled.append(item)
        release.wait()
        return open_media(catalogue, item, size)

    monkeypatch.setattr("hke_jax.ui.service.open_media", stall)
    clips = write_folder(tmp_path / "clips", {f"{frames}.wav": clip(frames) for frames in range(100, 112)})
    try:
        page = visit_page(study := line_up(create(clips), Screen("check", range(11), 3)))
        shown_question(page)
        eventually(lambda: len(stalled) >= 6)  # All the connections that a browser has to one server.
        press(page, "1", "Enter")
        assert study.screen_answers()[1] == [[3]]
    finally:
        release.set()
