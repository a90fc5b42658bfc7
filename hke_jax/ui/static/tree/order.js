// Which of a tree's nodes have a row, and in which order. The server lists similar groups side by side.
import { isLeaf, lineage } from "./store.js";

const ROWS_AT_FIRST = 200;

export function rowOrder() {
  const opened = new Map();
  let showsTentative = false;
  let tree;
  let all = [];

  /** A tentative branch that is not shown gives way to the groups in it. */
  const inside = (node) =>
    node.children
      .map((id) => tree.nodes[id])
      .flatMap((child) => (child.tentative && !showsTentative ? inside(child) : [child]));

  function adopt(next) {
    tree = next;
    all = [];
    for (const pending = [{ node: tree.nodes[0], depth: 0 }]; pending.length;) {
      const { node: above, depth } = all[all.push(pending.pop()) - 1];
      for (const node of inside(above).reverse()) pending.push({ node, above, depth: depth + 1 });
    }
    openNewNodes();
  }

  /** The top levels start open while they fit, and suggested parts stay shut. */
  function openNewNodes() {
    const queue = [tree.nodes[0]];
    for (const node of queue) {
      const children = inside(node);
      const fits = queue.length + children.length <= ROWS_AT_FIRST;
      if (!isLeaf(node) || !node.id)
        opened.set(node.identity, opened.get(node.identity) ?? (fits || !node.id));
      if (opened.get(node.identity)) queue.push(...children);
    }
  }

  function showTentative(shows) {
    [showsTentative, tree] = [shows, null];
  }

  return {
    /** Every node that can have a row, from the top down, as `{ node, above, depth }`. */
    all(next) {
      if (next !== tree) adopt(next);
      return all;
    },

    /** With `keeps`, only those nodes and the ones above them; otherwise those whose parents are open. */
    shown(next, keeps) {
      const rows = this.all(next);
      const shown = new Set(keeps ? tree.nodes.filter(keeps).flatMap(lineage) : [tree.nodes[0]]);
      if (!keeps)
        for (const { node, above } of rows) if (shown.has(above) && this.isOpen(above)) shown.add(node);
      return rows.filter(({ node }) => shown.has(node));
    },

    isOpen: (node) => Boolean(opened.get(node.identity)),
    toggle: (node) => opened.set(node.identity, !opened.get(node.identity)),
    showsTentative: () => showsTentative,
    showTentative,

    reveal(node) {
      if (node.tentative) showTentative(true);
      for (const { identity } of lineage(node.above)) opened.set(identity, true);
    },
  };
}
