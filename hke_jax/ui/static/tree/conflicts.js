// Edits that later answers contradict, for the person to decide item by item.
import { fill, h } from "../dom.js";
import { tile } from "../items.js";
import { pathWords, quoted } from "../words.js";
import { strip, zoom } from "../zoom.js";

export function conflictList(app, store) {
  const element = h("div.conflicts");
  let shown;

  const button = (label, name, body) =>
    h("button", { dir: "auto", onclick: () => store.edit(store.tree, name, body) }, label);
  const words = (label) => (label?.length ? quoted(pathWords(label)) : "an unnamed group");

  function disputed(edit, item) {
    const items = [item.id];
    const other =
      item.suggested_node === null
        ? button("Let the answers decide", "release", { edit, items })
        : button(`Move to ${words(item.suggested)}`, "move_items", { items, node: item.suggested_node });
    const picture = h("button.bare", { onclick: () => zoom(app, [item], 0) }, tile(app, item));
    return h(
      "li",
      {},
      picture,
      h("div.buttons", {}, button(`Keep in ${words(item.label)}`, "confirm", { items }), other),
    );
  }

  /** An edit that placed no items, such as a merge, is kept or taken back whole. */
  function conflict({ edit, words, items, placed }) {
    const text = h(
      "p",
      {},
      "Later answers about these items contradict an edit: ",
      h("strong", {}, words),
      ".",
    );
    const own = items.filter(({ id }) => placed.includes(id));
    const more = placed.length - own.length;
    const keep = button(more ? `Keep all ${placed.length}` : "Keep it", "reaffirm", { edit });
    const takeBack = h("button", { onclick: () => store.withdraw([edit]) }, "Take it back");
    const choices = own.length
      ? [
          h(
            "ul",
            {},
            own.map((item) => disputed(edit, item)),
          ),
          more > 0 && h("div.buttons", {}, keep),
        ]
      : [strip(app, items), h("div.buttons", {}, keep, takeBack)];
    return h("div.conflict", {}, text, choices);
  }

  function show() {
    const { conflicts } = store.tree;
    if (shown !== (shown = JSON.stringify(conflicts))) fill(element, conflicts.map(conflict));
  }

  return { element, show };
}
