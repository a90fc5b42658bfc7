"""A language model's names and parents, as offers in the tree."""

from playwright.sync_api import expect

from hke_jax import Chat, ask_program
from tests.browsing import button, open_tree
from tests.chat_mock import chat_endpoint
from tests.ui.test_page_tree import row
from tests.waiting import eventually


def test_they_arrive_as_text_and_change_nothing_until_they_are_accepted(visit_page, grouped, monkeypatch):
    page = visit_page(study := grouped())
    open_tree(page)
    expect(row(page, 3)).to_be_visible()
    with chat_endpoint(monkeypatch) as server:
        chat = Chat("mock", server.address)
        study.name_node(1, "cards"), study.name_node(2, "refunds")
        ask_program(study, chat, 1, sorts=False)
        expect(row(page, 3).get_by_role("button", name="Accept")).to_be_visible()
        name = row(page, 3).locator("input").get_attribute("placeholder")
        assert name.startswith("<b>") and len(study.node_names()) == 2
        row(page, 3).get_by_role("button", name="Accept").click()
        eventually(lambda: name in study.node_names().values())
        ask_program(study, chat, 1, sorts=False)
    flat = study.labels()
    expect(button(page, "in <i>things?")).to_have_count(3)
    button(page, "in <i>things?").first.click()
    assert study.labels() == flat and {*map(len, flat)} == {1}
    button(page, "Move all 3").click()
    expect(page.get_by_text("Moved 3 groups")).to_be_visible()
    assert study.labels() == [("<i>things", *label) for label in flat]
    expect(button(page, "in <i>things?")).to_have_count(0)
    button(page, "Undo").click()
    eventually(lambda: study.labels() == flat)
