"""The tree in a real browser. Tests that take `visit` run on the page and in the widget."""

import csv
import dataclasses
import io
import json

import numpy as np
from playwright.sync_api import expect

from hke_jax import Screen, Study, bars
from tests.browsing import button, download, open_tree, press
from tests.scripted import in_stages, node_of, tree_of
from tests.study.test_taxonomy import use_encoder
from tests.ui.samples import FOLDERS, GROUPS, TEXTS, THIRDS, line_up, write_pictures
from tests.ui.test_page_sorts import PHONE


def row(page, node):
    return page.locator(f".node[data-node='{node}']")


def member(page, item):
    return page.locator(f".member[data-item='{item}'] .pick")


def expect_items(page, items):
    """These and no others, in any order."""
    page.wait_for_function(
        """wanted => document.querySelector(".shelf").ariaBusy === "false" && wanted ===
          [...document.querySelectorAll(".member")].map(each => +each.dataset.item)
            .sort((a, b) => a - b).join()""",
        arg=",".join(map(str, sorted(items))),
    )


def open_group(page, node, items):
    row(page, node).locator(".size").click()
    expect_items(page, items)


def answer_dialog(page, text):
    expect(page.locator("dialog input")).to_be_focused()
    page.keyboard.type(f"{text}\n")


def name_all(study):
    for node, name in enumerate(["cards", "refunds", "rates"], 1):
        study.name_node(node, name)
    return study


def test_one_key_accepts_each_suggested_name_and_the_results_download(visit, grouped, tmp_path):
    page = visit(study := grouped(write_pictures(tmp_path / "items")))
    open_tree(page)
    expect(row(page, 1).locator("input")).to_have_attribute("placeholder", "birds")
    button(page, "Name the groups").click()
    for keys in ("\n", "<b>=1\n", "\n"):
        page.keyboard.type(keys)
    expect(page.get_by_text("Every group has a name")).to_be_visible()
    expect(page.get_by_text("24 of 24 items labelled")).to_be_visible()
    assert study.labels() == [(name,) for name in ("birds", "<b>=1", "dogs") for _ in range(8)]

    button(page, "Download").click()
    rows = list(csv.DictReader(io.StringIO(download(page, "labels.csv").decode("utf-8-sig"))))
    assert [(each["item"], each["label"]) for each in rows[::16]] == [
        (f"{FOLDERS[0]}/00.png", "birds"),
        (f"{FOLDERS[2]}/16.png", "dogs"),
    ]
    assert json.loads(download(page, "tree.json"))["node_names"] == [None, "birds", "<b>=1", "dogs"]
    assert b"&lt;b&gt;=1" in download(page, "report.html")


def test_focus_typing_and_scrolling_stay_while_the_tree_is_redrawn(visit_page, create):
    page = visit_page(study := create(120, in_stages(tree_of(120, *np.arange(120).reshape(60, 2)))))
    open_tree(page)
    rows = page.locator(".rows")
    assert page.locator(".node").count() < 30  # Only those in sight exist.
    rows.evaluate("rows => (rows.scrollTop = 1200)")
    row(page, 22).locator("input").click()
    page.keyboard.type("first\nsec")
    expect(page.get_by_text("2 of 120 items labelled")).to_be_visible()
    study.name_node(50, "from elsewhere")
    expect(page.get_by_text("4 of 120 items labelled")).to_be_visible()
    expect(row(page, 23).locator("input")).to_be_focused()
    expect(rows).to_have_js_property("scrollTop", 1200)
    page.keyboard.type("ond\n")
    expect(page.get_by_text("6 of 120 items labelled")).to_be_visible()
    assert study.node_names() == {22: "first", 23: "second", 50: "from elsewhere"}


def test_items_are_found_by_words_likeness_and_filters(visit_page, grouped):
    def with_doubts(*groups):
        return dataclasses.replace(tree_of(24, *groups), confidence=np.where(np.arange(24) < 2, 0.5, 0.99))

    trees = with_doubts(*GROUPS[:2], range(16, 23)), with_doubts([*range(8), 16], GROUPS[1], range(17, 23))
    page = visit_page(study := grouped(trees=trees))
    study.name_node(2, "refunds")
    open_tree(page)
    page.keyboard.type("/AGAIN")
    expect_items(page, [2, 10, 18])
    page.locator(".member[data-item='10']").get_by_label("Find similar items").click()
    expect(page.locator(".detail h2")).to_have_text("Like “refund again”")
    expect_items(page, range(24))
    nearest = page.locator(".member").evaluate_all("all => all.map(each => +each.dataset.item)")[:8]
    assert nearest[0] == 10 and sorted(nearest) == list(GROUPS[1])

    for name, items in (("Doubtful 2", [0, 1]), ("Fit nothing 1", [23])):
        button(page, name).click()
        expect_items(page, items)
    button(page, "Unnamed groups 2").click()
    expect(page.locator(".node")).to_have_count(3)
    expect(row(page, 2)).to_have_count(0)

    line_up(study, Screen("triplet", (0, 1, 8)))
    button(page, "Questions").click()
    press(page, "1")
    open_tree(page)
    button(page, "Changed 1").click()
    expect_items(page, [16])


def test_many_items_are_selected_and_moved_by_name_and_any_edit_is_taken_back(visit_widget, grouped):
    page = visit_widget(study := name_all(grouped()))
    open_tree(page)
    open_group(page, 1, range(8))
    picks = page.locator(".member .pick")
    shown = page.locator(".member").evaluate_all("all => all.map(each => +each.dataset.item)")
    picks.nth(0).click()
    picks.nth(2).click(modifiers=["Shift"])
    page.keyboard.press("m")
    answer_dialog(page, "ref")
    expect_items(page, shown[3:])

    first, second = (page.locator(".member").nth(place).get_attribute("data-item") for place in (0, 1))
    picks.nth(0).hover()
    page.mouse.down()
    picks.nth(1).hover()
    page.mouse.up()
    expect(page.locator(".selected")).to_have_text("2 items selected")
    page.keyboard.press("m")
    answer_dialog(page, "stolen")
    expect_items(page, set(shown[3:]) - {int(first), int(second)})
    labels = study.labels()
    assert [labels[item] for item in (*shown[:3], int(first), int(second))] == [("refunds",)] * 3 + [
        ("stolen",)
    ] * 2

    button(page, "History").click()
    button(page.locator("dialog li", has_text="Moved 3 items to “refunds”"), "Take back").click()
    expect_items(page, set(range(8)) - {int(first), int(second)})
    button(page, "Close").click()
    expect(page.locator("dialog")).to_have_count(0)
    page.keyboard.press("u")
    expect_items(page, range(8))
    assert study.labels()[:8] == [("cards",)] * 8


def test_groups_are_split_merged_and_moved_and_items_left_out(visit_page, grouped):
    page = visit_page(study := grouped(trees=[tree_of(24, range(16), range(16, 20), range(20, 24))]))
    study.name_node(1, "cards"), study.name_node(2, "rates")
    open_tree(page)
    open_group(page, 1, range(16))
    for item in (8, 9):
        member(page, item).click()
    button(page, "Split off").click()
    answer_dialog(page, "refunds")
    expect_items(page, range(8))

    open_group(page, study.tree().node_of_item[20], range(20, 24))
    button(page, "Merge with…").click()
    answer_dialog(page, "rates")
    expect_items(page, range(16, 24))
    button(page, "Move into…").click()
    answer_dialog(page, "cards")
    expect(page.locator(".detail h2")).to_have_text("cards > rates")
    assert study.labels()[::8] == [("cards",), ("refunds",), ("cards", "rates")]

    member(page, 16).click()
    button(page, "New group").click()
    answer_dialog(page, "cards > fees")
    expect_items(page, range(17, 24))
    member(page, 17).click()
    button(page, "Leave out").click()
    button(page, "Left out 1").click()
    expect_items(page, [17])
    assert study.labels()[16:18] == [("cards", "fees"), ()]
    member(page, 17).click()
    button(page, "Bring back").click()
    expect_items(page, [])
    assert study.left_out() == []


def test_a_branch_is_asked_about(visit_widget, grouped):
    page = visit_widget(study := name_all(grouped()))
    open_tree(page)
    open_group(page, 2, GROUPS[1])
    button(page, "Ask me about this").click()
    expect(page.locator(".focus")).to_contain_text("Only about “refunds”")
    press(page, "a", "a")
    assert {item for each in study.screen_answers()[0] for item in each.items} <= set(GROUPS[1])


def test_a_newer_tree_waits_and_the_page_asks_about_a_conflict(visit_page, grouped):
    page = visit_page(study := grouped(trees=[THIRDS, tree_of(24, range(9), range(9, 16), GROUPS[2])]))
    study.move_item(23, 1), study.name_node(3, "rates")
    open_tree(page)
    row(page, 1).locator("input").fill("cards")
    page.keyboard.press("Enter")
    expect(page.get_by_text("16 of 24 items labelled")).to_be_visible()
    study.tell([[0, 1, 23], [16, 23, 0], [17, 23, 1]], [2, 2, 2])
    button(page, "Show the newer tree").click()
    expect(page.get_by_text("17 of 24 items labelled")).to_be_visible()
    expect(page.locator(".conflict")).to_contain_text("Moved 1 item to")
    expect(page.locator(".conflict .buttons button")).to_have_text(["Keep in “cards”", "Move to “rates”"])
    button(page, "Keep in “cards”").click()
    expect(page.locator(".conflict")).to_have_count(0)
    assert study.labels()[23] == ("cards",)


def test_an_unconfirmed_branch_shows_only_on_request(visit_page, grouped):
    tree = tree_of(24, range(16), *GROUPS)
    page = visit_page(grouped(trees=[dataclasses.replace(tree, support=np.where(tree.sizes == 16, 0.1, 1))]))
    open_tree(page)
    expect(page.locator(".node .size")).to_have_text(["24", "8", "8", "8"])
    button(page, "Show unconfirmed branches (1)").click()
    expect(page.locator(".node .size")).to_have_text(["24", "16", "8", "8", "8"])


def test_doubts_are_confirmed_a_selection_follows_its_list_and_a_parents_name_is_no_label(
    visit_page, grouped
):
    tree = tree_of(24, range(16), *GROUPS)
    study = grouped(trees=[dataclasses.replace(tree, confidence=np.where(np.arange(24) < 4, 0.5, 0.99))])
    study.name_node(1, "money")
    page = visit_page(study)
    open_tree(page)
    expect(page.get_by_text("0 of 24 items labelled")).to_be_visible()
    button(page, "No label 24").click()
    expect_items(page, range(24))
    for item in (20, 9):
        member(page, item).click()
    study.name_node(node_of(study.tree(), GROUPS[2]), "rates")
    expect_items(page, range(16))
    expect(page.locator(".selected")).to_have_text("1 item selected")
    button(page, "Leave out").click()
    button(page, "Left out 1").click()
    member(page, 9).click()
    button(page, "Bring back").click()
    expect_items(page, [])
    page.keyboard.press("u")
    expect_items(page, [9])

    page.get_by_role("button", name="Doubtful 4", exact=True).click()
    button(page, "Confirm these 4").click()
    expect_items(page, [])
    assert study.label_basis()[:4] == ["stated"] * 4


def test_a_new_groups_place_shows_first_twins_merge_and_what_depends_on_an_edit_goes_with_it(
    visit_widget, create
):
    study = create(60, in_stages(tree_of(60, *np.arange(60).reshape(30, 2))))
    study.set_labels({0: ("calendar", "event"), 2: ("clock", "alarm"), 4: "milk"})
    page = visit_widget(study)
    open_tree(page)
    open_group(page, study.tree().node_of_item[0], [0, 1])
    button(page, "Merge with…").click()
    for _ in range(30):
        page.keyboard.press("ArrowDown")
    expect(page.get_by_role("option")).to_have_count(30)
    button(page, "Close").click()
    member(page, 1).click()
    page.keyboard.type("m")
    page.get_by_role("combobox", name="Group").fill("Alarm>snooze")
    expect(page.get_by_role("option")).to_have_text(
        ["New group clock > alarm > snoozeIt goes inside clock > alarm."]
    )
    page.keyboard.press("Enter")
    expect_items(page, [0])
    assert study.labels()[1] == ("clock", "alarm", "snooze")

    button(page, "New group").click()
    answer_dialog(page, "spare")
    button(page, "Delete this group").click()
    expect(page.get_by_text("Deleted “spare”")).to_be_visible()
    assert "spare" not in study.node_names().values()

    page.locator(".rows").evaluate("rows => (rows.scrollTop = 0)")
    row(page, study.tree().node_of_item[6]).locator("input").fill("Milk")
    page.keyboard.press("Enter")
    button(page, "Merge the two").click()
    expect(page.get_by_text("Merged two groups into “milk”")).to_be_visible()
    assert study.labels()[4:8] == [("milk",)] * 4

    button(page, "History").click()
    entries = page.locator("dialog li .what")
    expect(entries).to_have_count(5)
    words = entries.all_text_contents()
    button(page.locator("dialog li", has_text="Made “spare”"), "Take back").click()
    expect(page.get_by_role("dialog", name="later edit")).to_contain_text("Deleted “spare”")
    button(page, "Take them all back").click()
    expect(button(page, "Taken back")).to_have_count(2)
    assert entries.all_text_contents() == words


def test_a_name_that_is_guessed_from_a_taxonomy_is_an_offer_until_it_is_accepted(
    visit_page, tmp_path, monkeypatch
):
    words = "card", "refund", "rate"
    use_encoder(monkeypatch, lambda texts: np.float32([[word in text for word in words] for text in texts]))
    study = Study.create(tmp_path, TEXTS, strategy=in_stages(THIRDS))
    study.set_labels({}, taxonomy=[("cards",), ("refunds",), ("rates",)])
    page = visit_page(study, window=PHONE)
    open_tree(page)
    expect(button(page, "Accept")).to_have_count(3)
    expect(page.get_by_text("0 of 24 items labelled")).to_be_visible()
    button(page, "Accept").first.tap()
    expect(page.get_by_text("8 of 24 items labelled")).to_be_visible()
    assert study.label_basis().count("offered") == 16


def test_long_work_shows_how_far_it_has_come(visit_page, grouped, monkeypatch):
    monkeypatch.setattr(bars, "_UNSEEN_SECONDS", 0)
    page = visit_page(grouped())
    with bars.progress_bar(desc="<b>Sifting", total=8) as bar:
        bar.update(2)
        expect(page.locator(".work")).to_contain_text("<b>Sifting: 25%")
    expect(page.locator(".work")).not_to_contain_text("Sifting")
