"""The widget's script in a real browser, with this test carrying its messages as a notebook would."""

import pytest
from playwright.sync_api import expect

from hke_jax import Study, answer_widget
from tests.browsing import press, shown_names
from tests.scripted import in_stages, tree_of

_HOST = """async ([source, person]) => {
  const widget = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  let listener;
  const model = {
    get: () => person,
    on: (event, callback) => (listener = callback),
    async send(message) {
      const [reply, buffers] = await kernel(message);
      listener(reply, buffers.map((bytes) => new DataView(Uint8Array.from(bytes).buffer)));
    },
  };
  widget.default.render({ model, el: document.body });
}"""


@pytest.fixture
def study(tmp_path):
    strategy = in_stages(tree_of(135, range(45), range(45, 135)))
    return Study.create(tmp_path, "shapes", {"backbone": "pixels"}, strategy=strategy)


def test_a_person_answers_and_names_with_no_port(study, page):
    widget, replies = answer_widget(study, "ann", budget=2), []
    widget.send = lambda reply, buffers: replies.append([reply, list(map(list, buffers))])

    def kernel(message):
        widget._handle_custom_msg(message, [])
        return replies.pop()

    page.expose_function("kernel", kernel)
    page.add_style_tag(content=widget._css)
    page.evaluate(_HOST, [widget._esm, widget.person])
    shown = shown_names(page)
    for key in "311":
        press(page, key)
    page.get_by_role("button", name="See the tree").click()
    page.locator("[data-node='2'] input").fill("circles")
    page.keyboard.press("Enter")
    expect(page.get_by_text("45 of 135 items labelled")).to_be_visible()
    assert "not understood" in kernel({"id": 1, "name": "unknown", "arguments": {}})[0]["error"]
    page.close()
    widget.close()

    first, _ = study.answers("ann").tolist()
    assert first == list(map(int, shown))
    assert study.labels()[44:46] == [("circles",), ()]
