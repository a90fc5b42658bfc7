// The outline of a tree, in which groups are chosen and named.
import { rowOrder } from "./order.js";
import { groupRow } from "./row.js";
import { rowList } from "./rows.js";
import { isNameable } from "./store.js";

// Rows that only pass by in a quick scroll need no examples.
const SCROLLING_MS = 40;

/** `onchoose(node, opens)` hears of the group that a person turns to; `opens` unless only to name it. */
export function treeOutline(app, store, onchoose) {
  const order = rowOrder();
  const host = { choose: onchoose, toggle, step, nextUnnamed };
  const list = rowList(() => groupRow(app, store, host), fetchExamples);
  let state = { chosen: null, keeps: null };
  let drawn = [];
  let timer;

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
  function nextUnnamed(from) {
    const nodes = order.all(store.tree).map(({ node }) => node);
    const start = nodes.findIndex(({ identity }) => identity === from?.identity);
    const isWanted = (node) => isNameable(node) && !store.nameOf(node) && (state.keeps?.(node) ?? true);
    const next = [...nodes.slice(start + 1), ...nodes.slice(0, Math.max(start, 0))].find(isWanted);
    if (next) return reveal(next).focus();
    app.root.focus();
    if (!nodes.some(isWanted))
      app.notify(state.keeps ? "All these groups have names." : "Every group has a name.");
  }

  return {
    element: list.element,
    show,
    reveal,
    nextUnnamed,
    saveTyping: () => drawn.forEach((row) => row.save()),
  };
}
