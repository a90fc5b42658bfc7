// Edits that later answers contradict, for the person to decide.
import { fill, h } from "../dom.js";
import { strip } from "../zoom.js";

export function conflictList(app, store) {
  const element = h("div.conflicts");
  let shown;

  /** Of an edit that placed many items, only those in doubt are taken back. */
  function conflict({ edit, words, items, placed }) {
    const send = (name, body) => () => store.edit(store.tree, name, body);
    const takeBack = placed.length
      ? send("release", { edit, items: placed })
      : send("withdraw", { edits: [edit] });
    const buttons = [
      h("button.primary", { onclick: send("reaffirm", { edit }) }, "Keep it"),
      h("button", { onclick: takeBack }, placed.length ? "Let the answers decide" : "Take it back"),
    ];
    const text = h(
      "p",
      {},
      "Later answers about these items contradict an edit: ",
      h("strong", {}, words),
      ".",
    );
    return h("div.conflict", {}, text, strip(app, items), h("div.buttons", {}, buttons));
  }

  function show() {
    const { conflicts } = store.tree;
    if (shown !== (shown = JSON.stringify(conflicts))) fill(element, conflicts.map(conflict));
  }

  return { element, show };
}
