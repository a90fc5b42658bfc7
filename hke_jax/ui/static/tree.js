// The view of a tree, in which nodes are named.
import { fill, h, iconButton, percent, placeholder, plural } from "./dom.js";
import { strip, tile } from "./items.js";
import { chooseNode, openNode } from "./node.js";

const ROWS_AT_FIRST = 30;

/** `owner` is a person, or "" for the common tree. */
export function treeView(app, owner = "") {
  let tree = null;
  let rows = new Map();
  let examples = new Map();
  let opened = new Set();
  let saving = null;
  // Once a person works on the tree, a newer one waits until they ask for it.
  let isInUse = false;

  const summary = h("p.muted");
  const news = h("div.tree-news", { role: "status" });
  const chooser = h("select", {
    "aria-label": "Whose tree",
    hidden: true,
    onchange: () => app.open("Tree", chooser.value),
  });
  const conflicts = h("div");
  const outline = h(
    "ul.outline",
    {},
    placeholder("The first tree is on its way", "You can go on answering meanwhile."),
  );
  const leftOut = h("div.left-out");
  const body = h(
    "div",
    { onpointerdown: () => (isInUse = true), onfocusin: () => (isInUse = true) },
    conflicts,
    outline,
    leftOut,
  );
  const title = h("h1", {}, owner ? `${owner}’s tree` : "The tree");
  const element = h("section.sheet", {}, h("header", {}, h("div", {}, title, summary), news, chooser), body);

  /** What a dialog needs to read and edit the very tree that is shown now. */
  function seen() {
    const { version, nodes } = tree;
    const known = examples;
    const call = (name, body) => app.link.call(name, { owner, version, ...body });
    return {
      nodes,
      call,
      typical(ids) {
        const missing = ids.filter((id) => !known.has(id));
        const reply = missing.length && call("typical", { nodes: missing });
        missing.forEach((id, index) =>
          known.set(
            id,
            reply.then(({ items }) => items[index]),
          ),
        );
        return Promise.all(ids.map((id) => known.get(id)));
      },
      edit: (name, body, notice) => (saving = save(call(name, { author: app.person ?? "", ...body }), notice)),
    };
  }

  async function save(request, notice) {
    try {
      const reply = await request;
      show(reply.tree);
      if (notice) app.notify(notice, () => seen().edit("withdraw", { edits: reply.edits }));
    } catch (error) {
      app.notify(error.message);
      isInUse = false;
    }
  }

  /** A click that ends the typing of a name opens its dialog only once that name is saved. */
  const onceSaved = (action) => async () => {
    const { shape } = tree;
    await saving;
    if (tree.shape === shape) action(seen());
  };

  async function poll(isWanted = false) {
    const before = saving;
    await saving;
    const reply = await app.link.call("tree", { owner, version: tree?.version ?? "" });
    if (saving !== before) return; // The reply may be older than that edit.
    if (chooser.length !== reply.people.length + 1) {
      const option = (value, label) => h("option", { value, selected: value === owner }, label);
      fill(
        chooser,
        option("", "Everyone"),
        reply.people.map((name) => option(name, name)),
      );
      chooser.hidden = reply.people.length < 2 && !owner;
    }
    const isNew = reply.tree && reply.tree.version !== tree?.version;
    if (isNew && (isWanted || !isInUse || reply.tree.shape === tree?.shape)) show(reply.tree);
    const isWaiting = reply.tree?.version !== tree?.version;
    const text = isWaiting
      ? "Show the newer tree"
      : (reply.trouble ?? (reply.learning ? "Learning from the latest answers…" : ""));
    if (news.textContent !== text)
      fill(news, isWaiting ? h("button", { onclick: () => poll(true) }, text) : text);
    element.ariaBusy = reply.learning;
  }

  function show(next) {
    const isReshaped = next.shape !== tree?.shape;
    const parents = (each) => each?.nodes.map((node) => node.parent).join();
    if (parents(next) !== parents(tree)) opened = firstOpen(next.nodes);
    tree = next;
    if (isReshaped) {
      const hadFocus = outline.contains(document.activeElement);
      [rows, examples] = [new Map(), new Map()];
      fill(outline, branch(0));
      showExamples();
      if (hadFocus) outline.querySelector("input").focus({ preventScroll: true });
    }
    for (const update of rows.values()) update();
    const labelled = `${tree.labelled.toLocaleString("en")} of ${plural(tree.nodes[0].size, "item")} labelled.`;
    fill(summary, `${labelled} Name a group, and everything below takes the label.`);
    fill(conflicts, tree.conflicts.map(conflict));
    fill(
      leftOut,
      tree.left_out.length > 0 && [
        h("h2", {}, "Left out"),
        h("div.grid", {}, tree.left_out.map(leftOutItem)),
      ],
    );
  }

  function branch(id) {
    const { children } = tree.nodes[id];
    const list = h("ul", { hidden: true });
    const expand = () => {
      if (!list.children.length) fill(list, children.toSorted(bySize).map(branch));
      list.hidden = !list.hidden;
      toggle.ariaExpanded = !list.hidden;
      opened[list.hidden ? "delete" : "add"](id);
    };
    const toggle = iconButton("next", "Show or hide the groups inside", () => (expand(), showExamples()));
    toggle.ariaExpanded = false;
    toggle.disabled = !children.length;
    const item = h("li", {}, row(id, toggle), list);
    if (children.length && opened.has(id)) expand();
    return item;
  }

  const bySize = (first, second) => tree.nodes[second].size - tree.nodes[first].size;

  function row(id, toggle) {
    const rename = () => seen().edit("name", { node: id, name: input.value });
    const hint = id ? "Name this group" : "All items";
    const input = h("input", {
      placeholder: hint,
      "aria-label": hint,
      maxlength: 200,
      dir: "auto",
      onchange: rename,
    });
    const facts = h("div.facts");
    const move = async (shown) => {
      const parent = await chooseNode(app, shown, "Move this group into…", id);
      if (parent !== null) shown.edit("move_node", { node: id, parent }, "Moved the group");
    };
    const buttons = [
      h("button", { onclick: onceSaved((shown) => openNode(app, shown, id)) }, "Open"),
      h("button", { onclick: onceSaved(move), disabled: !id }, "Move"),
    ];
    const parts = [
      toggle,
      h("div.naming", {}, input, facts),
      h("div.examples"),
      h("div.buttons", {}, buttons),
    ];
    const element = h("div.node", { "data-node": id }, parts);
    const update = () => {
      const { name, size, support, suggested } = tree.nodes[id];
      if (input !== document.activeElement) input.value = name;
      element.classList.toggle("named", Boolean(name));
      element.classList.toggle("suggested", suggested);
      fill(
        facts,
        h("span", {}, plural(size, "item")),
        suggested &&
          h("span", { title: "Proposed by the items’ features. Name it to keep it." }, "suggested"),
        id > 0 &&
          !suggested &&
          support !== null &&
          h("span", { title: "The probability that this group is real" }, `${percent(support)} support`),
      );
    };
    rows.set(id, update);
    update();
    return element;
  }

  function showExamples() {
    const slots = [...outline.querySelectorAll(".examples:empty")];
    const ids = slots.map((slot) => Number(slot.parentElement.dataset.node));
    app.attempt(async () =>
      (await seen().typical(ids)).forEach((items, index) => fill(slots[index], strip(app, items))),
    );
  }

  /** Of a statement that placed many items, only those in doubt are taken back. */
  function conflict({ edit, words, items, placed }) {
    const takeBack = () =>
      placed.length ? seen().edit("release", { edit, items: placed }) : seen().edit("withdraw", { edits: [edit] });
    const buttons = [
      h("button.primary", { onclick: () => seen().edit("reaffirm", { edit }) }, "Keep it"),
      h("button", { onclick: takeBack }, placed.length ? "Let the answers decide" : "Take it back"),
    ];
    const text = h("p", {}, "Later answers about these items contradict an edit: ", h("strong", {}, words), ".");
    return h("div.conflict", {}, text, strip(app, items), h("div.buttons", {}, buttons));
  }

  function leftOutItem(item) {
    const onclick = () => seen().edit("bring_back_items", { items: [item.id] });
    return h("div.member", {}, tile(app, item), h("button", { onclick }, "Bring back"));
  }

  app.attempt(poll);
  return { element, poll };
}

/** The nodes that start open: the ancestors of every name, and then the top levels while they fit. */
function firstOpen(nodes) {
  const opened = new Set([0]);
  for (const { name, parent } of nodes) {
    for (let above = parent; name && above > 0; above = nodes[above].parent) opened.add(above);
  }
  const queue = [...nodes[0].children];
  for (const id of queue) {
    const { children } = nodes[id];
    if (queue.length + children.length > ROWS_AT_FIRST) break;
    if (children.some((child) => !nodes[child].suggested)) {
      opened.add(id);
      queue.push(...children);
    }
  }
  return opened;
}
