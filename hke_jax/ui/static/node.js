// The dialogs of the tree view: all of a node's items, and the choice of a node.
import { fill, h, iconButton, openDialog, percent, plural } from "./dom.js";
import { tile, zoom } from "./items.js";

const CHOICE_EXAMPLES = 5;
const nodeTitle = ({ id, name }) => name || (id ? "Unnamed group" : "All items");

export function openNode(app, seen, id) {
  const node = seen.nodes[id];
  const items = [];
  const selected = new Set();
  const grid = h("div.grid");
  const more = h("button.more", { hidden: true, onclick: () => app.attempt(load) }, "Show more");
  const status = h("span.muted");
  const actions = [
    h("button", { onclick: leaveOut }, "Leave out"),
    h("button.primary", { onclick: move }, "Move to…"),
  ];
  const lead = h("p.muted", {}, `${plural(node.size, "item")}, the most doubtful first.`);
  const dialog = openDialog(
    app.root,
    "wide",
    nodeTitle(node),
    h("div.scroll", {}, lead, grid, more),
    h("footer", {}, status, actions),
  );

  function showSelection() {
    fill(status, selected.size ? `${selected.size} selected` : "Select any that do not belong.");
    for (const button of actions) button.disabled = !selected.size;
  }

  function member(item) {
    const index = items.push(item) - 1;
    const onclick = () => {
      if (!selected.delete(item.id)) selected.add(item.id);
      button.ariaPressed = selected.has(item.id);
      showSelection();
    };
    const button = h("button.bare", { onclick, "aria-pressed": "false" }, tile(app, item));
    const note = item.moved ? "moved" : item.confidence === null ? "" : percent(item.confidence);
    const caption = h(
      "div.caption",
      {},
      h("span", {}, note),
      iconButton("zoom", "Zoom", () => zoom(app, items, index)),
    );
    return h("div.member", {}, button, caption);
  }

  async function load() {
    more.hidden = true;
    grid.append(...(await seen.call("members", { node: id, start: items.length })).items.map(member));
    more.hidden = items.length >= node.size;
  }

  async function move() {
    const what = plural(selected.size, "item");
    const target = await chooseNode(app, seen, `Move ${what} to…`);
    if (target === null) return;
    dialog.close();
    seen.edit("move_items", { items: [...selected], node: target }, `Moved ${what}`);
  }

  function leaveOut() {
    dialog.close();
    seen.edit("leave_out_items", { items: [...selected] }, `Left out ${plural(selected.size, "item")}`);
  }

  showSelection();
  app.attempt(load);
}

/** Resolves to a node that is not `barred` or below it, or to null if the dialog is closed. */
export function chooseNode(app, seen, title, barred = null) {
  // A tree may have thousands of nodes, so a choice fetches its examples when it scrolls into sight.
  const observer = new IntersectionObserver(async (entries) => {
    const slots = entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target);
    for (const slot of slots) observer.unobserve(slot);
    const examples = await app.attempt(() => seen.typical(slots.map((slot) => Number(slot.dataset.node))));
    examples?.forEach((items, index) =>
      fill(
        slots[index],
        items.slice(0, CHOICE_EXAMPLES).map((item) => tile(app, item)),
      ),
    );
  });

  function choice(id) {
    const node = seen.nodes[id];
    const slot = h("span.strip", { "data-node": id });
    observer.observe(slot);
    const label = h(
      "span.naming",
      {},
      h(node.name ? "strong" : "span", {}, nodeTitle(node)),
      h("span.facts", {}, plural(node.size, "item")),
    );
    const inside = node.children.filter((child) => child !== barred).map(choice);
    return h(
      "li",
      {},
      h("button.choice", { onclick: () => dialog.close(id) }, label, slot),
      h("ul", {}, inside),
    );
  }

  const dialog = openDialog(app.root, "chooser", title, h("ul.outline.scroll", {}, choice(0)));
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      observer.disconnect();
      resolve(dialog.returnValue ? Number(dialog.returnValue) : null);
    }),
  );
}
