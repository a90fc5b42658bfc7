// The outline of a tree, in which groups are chosen and named.
import { h, keyButton, write } from "../dom.js";
import { number } from "../words.js";
import { acceptParent, nameGroup } from "./actions.js";
import { rowOrder } from "./order.js";
import { groupRow } from "./row.js";
import { rowList } from "./rows.js";
import { isNameable } from "./store.js";

// Rows that only pass by in a quick scroll need no examples.
const SCROLLING_MS = 40;

/** `onchoose(node, opens)` hears of the group that a person turns to; `opens` unless only to name it. */
export function treeOutline(app, store, onchoose) {
  const order = rowOrder();
  const name = (node, name) => nameGroup(app, store, node, name);
  const nest = (node) => acceptParent(app, store, node);
  const host = { name, nest, choose: onchoose, toggle, step, nextUnnamed };
  const list = rowList(() => groupRow(app, store, host), fetchExamples);
  let state = { chosen: null, keeps: null };
  let drawn = [];
  let timer;
  // The identities of the groups to which naming keeps for now, if any.
  let urgent = new Set();

  const nameNext = () => nextUnnamed(store.tree.byIdentity.get(state.chosen), true);
  const naming = keyButton("button", "Name the groups", "N", nameNext);
  const branches = h("button.link", {
    title: "Branches that the features propose, and that your answers have not confirmed",
    onclick: () => (order.showTentative(!order.showsTentative()), show()),
  });
  const element = h("div.outline", {}, list.element, h("footer.buttons", {}, naming, branches));

  /** `chosen` is an identity, and `keeps(node)` any filter. */
  function show(next = state) {
    const { chosen, keeps } = (state = next);
    const rows = order.shown(store.tree, keeps);
    list.show(
      rows.map(({ node, depth }, index) => ({
        key: node.identity,
        node,
        depth,
        isOpen: rows[index + 1]?.depth > depth,
        isChosen: node.identity === chosen,
        isFiltered: Boolean(keeps),
      })),
    );
    const tentative = store.tree.nodes.filter((node) => node.tentative).length;
    branches.hidden = !tentative;
    write(
      branches,
      `${order.showsTentative() ? "Hide" : "Show"} unconfirmed branches (${number(tentative)})`,
    );
  }

  function fetchExamples(rows) {
    drawn = rows;
    timer ??= setTimeout(() => {
      timer = null;
      const current = drawn.filter((row) => row.node().tree === store.tree);
      const examples = store.examplesOf(current.map((row) => row.node()));
      current.forEach((row, index) => row.showExamples(examples[index]));
    }, SCROLLING_MS);
  }

  function toggle(node) {
    order.toggle(node);
    show();
  }

  function step(node, by) {
    const entry = list.beside(node.identity, by);
    if (entry) list.reach(entry.key).focus();
  }

  /** Scrolls to a node, and returns its row unless a filter hides it. */
  function reveal(node) {
    order.reveal(node);
    show();
    return list.reach(node.identity);
  }

  /** Goes to the name of the next group that has none, from the top again after the last. */
  function nextUnnamed(from, mayStay = false) {
    const nodes = order.all(store.tree).map(({ node }) => node);
    const place = nodes.findIndex(({ identity }) => identity === from?.identity);
    const start = Math.max(place, 0);
    const isWanted = (node) => isNameable(node) && !store.nameOf(node) && (state.keeps?.(node) ?? true);
    const wanted = [...nodes.slice(mayStay ? start : start + 1), ...nodes.slice(0, start)].filter(isWanted);
    const next = wanted.find(({ identity }) => !urgent.size || urgent.has(identity));
    if (next) return reveal(next).focus();
    urgent = new Set();
    app.root.focus();
    if (!nodes.some(isWanted))
      app.notify(state.keeps ? "All these groups have names." : "Every group has a name.");
  }

  function nameThese(identities) {
    urgent = new Set(identities);
    nameNext();
  }

  return { element, show, reveal, nameNext, nameThese, saveTyping: () => drawn.forEach((row) => row.save()) };
}
