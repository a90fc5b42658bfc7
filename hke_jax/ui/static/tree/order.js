// Which of a tree's nodes have a row, and in which order.
import { isLeaf, lineage } from "./store.js";

const ROWS_AT_FIRST = 200;

export function rowOrder() {
  const opened = new Map();
  // Siblings go by the size that they first had, so that an edit does not reorder them.
  const firstSizes = new Map();
  let tree;
  let all = [];

  function adopt(next) {
    tree = next;
    for (const { identity, size } of tree.nodes)
      if (!firstSizes.has(identity)) firstSizes.set(identity, size);
    const sizeOf = (id) => firstSizes.get(tree.nodes[id].identity);
    all = [];
    for (const pending = [[0, 0]]; pending.length;) {
      const [id, depth] = pending.pop();
      all.push({ node: tree.nodes[id], depth });
      const children = tree.nodes[id].children.toSorted((a, b) => sizeOf(a) - sizeOf(b) || b - a);
      for (const child of children) pending.push([child, depth + 1]);
    }
    openNewNodes();
  }

  /** The top levels start open while they fit, and suggested parts stay shut. */
  function openNewNodes() {
    const queue = [tree.nodes[0]];
    for (const node of queue) {
      const fits = queue.length + node.children.length <= ROWS_AT_FIRST;
      if (!isLeaf(node) || !node.id)
        opened.set(node.identity, opened.get(node.identity) ?? (fits || !node.id));
      if (opened.get(node.identity)) queue.push(...node.children.map((child) => tree.nodes[child]));
    }
  }

  return {
    /** Every node from the top down, as `{ node, depth }`. */
    all(next) {
      if (next !== tree) adopt(next);
      return all;
    },

    /** With `keeps`, only those nodes and the ones above them; otherwise those whose parents are open. */
    shown(next, keeps) {
      const rows = this.all(next);
      const shown = new Set(keeps ? tree.nodes.filter(keeps).flatMap(lineage) : [tree.nodes[0]]);
      if (!keeps)
        for (const { node } of rows) if (shown.has(node.above) && this.isOpen(node.above)) shown.add(node);
      return rows.filter(({ node }) => shown.has(node));
    },

    isOpen: (node) => Boolean(opened.get(node.identity)),
    toggle: (node) => opened.set(node.identity, !opened.get(node.identity)),
    reveal: (node) => lineage(node.above).forEach(({ identity }) => opened.set(identity, true)),
  };
}
