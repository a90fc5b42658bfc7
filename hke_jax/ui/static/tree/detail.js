// The pane beside the outline: a listing of items, and what can be done with them and with their group.
import { h, keyButton, write } from "../dom.js";
import { iconButton } from "../icons.js";
import { runKey } from "../keyboard.js";
import { chance, plural, quoted } from "../words.js";
import { treeActions } from "./actions.js";
import { FILTERS } from "./finder.js";
import { itemShelf } from "./shelf.js";

/** `host` has `change(what is looked at)`, `goTo(node)` and `back()`. */
export function detailPane(app, store, history, host) {
  let node;
  let looking;

  const shelf = itemShelf(app, store, {
    onchange: () => node && showButtons(),
    findLike: (item) => host.change({ group: null, filter: null, words: "", like: item }),
    goTo: host.goTo,
  });
  const clear = () => shelf.selection.set([]);
  const actions = treeActions(app, store, history, clear);
  const onItems = (action) => async () => {
    const items = await shelf.selected();
    if (items.length) action(node, items);
  };
  const onGroup = (action) => async () => {
    const after = await action(node);
    if (after) host.goTo(after);
  };
  /** With no selection, it confirms the doubtful items that have been on show, and no others. */
  async function confirm() {
    const chosen = await shelf.selected();
    const items = chosen.length || looking.filter !== "doubtful" ? chosen : shelf.seen();
    if (items.length && looking.filter !== "left_out") actions.confirm(node, items, shelf.nodesOf(items));
  }
  const keys = {
    m: onItems(actions.moveItems),
    c: confirm,
    a: () => app.attempt(shelf.selectAll),
    escape: clear,
  };
  const button = (label, onclick) => h("button", { onclick }, label);

  const [title, facts, selected] = [h("h2", { dir: "auto" }), h("p.muted"), h("span.selected")];
  const buttons = {
    ask: button("Ask me about this", () => actions.askAbout(node)),
    merge: button("Merge with…", onGroup(actions.merge)),
    moveGroup: button("Move into…", onGroup(actions.moveGroup)),
    meaning: button("By meaning", () => host.change({ byMeaning: !looking.byMeaning })),
    order: h("button.link", { onclick: () => host.change({ typicalFirst: !looking.typicalFirst }) }),
    move: keyButton("button.primary", "Move to…", "M", keys.m),
    create: button(
      "New group",
      onGroup(async () => actions.newGroup(node, await shelf.selected())),
    ),
    confirm: keyButton("button", "Confirm", "C", confirm),
    remove: button("Delete this group", onGroup(actions.deleteGroup)),
    split: button("Split off", onItems(actions.split)),
    leaveOut: button("Leave out", onItems(actions.leaveOut)),
    bringBack: h("button.primary", { onclick: onItems(actions.bringBack) }, "Bring back"),
    all: keyButton("button", "Select all", "A", keys.a),
    clear: iconButton("close", "Clear the selection (Escape)", clear),
  };
  const some = (...names) => names.map((name) => buttons[name]);
  const element = h(
    "section.detail",
    {},
    h(
      "header",
      {},
      iconButton("previous", "Back to the groups", host.back),
      h("div.heading", {}, title, h("div.facts", {}, facts, buttons.order)),
      h("div.buttons", {}, some("ask", "merge", "moveGroup", "remove", "meaning")),
    ),
    shelf.element,
    h(
      "footer",
      {},
      selected,
      h(
        "div.buttons",
        {},
        some("move", "confirm", "bringBack", "create", "split", "leaveOut", "all", "clear"),
      ),
    ),
  );

  /** `next` is what is looked at: `{ group, filter, words, byMeaning, like, typicalFirst }`. */
  function show(next, chosen) {
    [looking, node] = [next, chosen];
    const listing = {
      only: FILTERS[looking.filter]?.only ?? "all",
      words: looking.words,
      by_meaning: Boolean(looking.words && looking.byMeaning),
      like: looking.like?.id ?? null,
      first: looking.typicalFirst ? "typical" : "doubtful",
      person: app.person,
    };
    shelf.show({ ...listing, node: node.id }, JSON.stringify([listing, node.identity]));
    write(title, titleOf(store, looking, node));
    showButtons();
  }

  function showButtons() {
    const [count, total] = [shelf.selection.items().length, shelf.total()];
    const isOut = looking.filter === "left_out";
    const isGroup = node.id > 0 && !isOut;
    const isByLikeness = looking.like || (looking.words && looking.byMeaning);
    const seen = !count && looking.filter === "doubtful" && shelf.seen().length;
    const shows = {
      ask: isGroup && node.size > 1,
      merge: isGroup,
      moveGroup: isGroup,
      meaning: looking.words && app.about.encodes_texts,
      order: total > 1 && !isOut && !isByLikeness,
      remove: isGroup && !node.size,
      move: count && !isOut,
      confirm: (count && !isOut) || seen,
      create: !isOut,
      split: isGroup && count && count < node.size,
      leaveOut: count && !isOut,
      bringBack: count && isOut,
      all: !count && total,
      clear: count,
    };
    for (const [name, each] of Object.entries(buttons)) each.hidden = !shows[name];
    write(buttons.confirm.firstChild, seen ? `Confirm these ${seen}` : "Confirm");
    buttons.confirm.classList.toggle("primary", Boolean(seen));
    buttons.meaning.ariaPressed = Boolean(looking.byMeaning);
    write(buttons.order, looking.typicalFirst ? "typical first" : "doubtful first");
    const support = isGroup && node.support !== null && `${chance(node.support)} likely to be one group`;
    const standing = node.suggested ? "suggested by the features" : !store.nameOf(node) && support;
    write(facts, [total !== null && plural(total, "item"), standing].filter(Boolean).join(" · "));
    write(selected, count ? `${plural(count, "item")} selected` : "Click, Shift-click or drag to select.");
    selected.classList.toggle("muted", !count);
  }

  return { element, show, keydown: (event) => node && runKey(keys, event) };
}

function titleOf(store, { filter, words, like }, node) {
  if (like) return `Like ${quoted(like.text)}`;
  if (words) return `Search for ${quoted(words)}`;
  const name = store.nameOf(node) ? store.labelOf(node) : store.titleOf(node);
  const kind = FILTERS[filter]?.title;
  if (!kind) return name;
  return node.id && filter !== "left_out" ? `${kind} in ${store.wordsFor(node)}` : kind;
}
