// The edits that take more than typing a name. Each asks for what it lacks, and says what it did.
import { askName } from "../dialogs.js";
import { plural, quoted } from "../words.js";
import { pickGroup } from "./picker.js";
import { isLeaf, lineage } from "./store.js";

async function editWithNotice(app, store, tree, name, body, words) {
  const edits = await store.edit(tree, name, body);
  const undo = () => store.edit(store.tree, "withdraw", { edits });
  if (edits) app.notify(words, edits.length > 0 && ["Undo", undo]);
}

/** The first lives on. */
export function mergeGroups(app, store, nodes) {
  const words = `Merged two groups into ${store.wordsFor(nodes[0])}`;
  return editWithNotice(app, store, nodes[0].tree, "merge", { nodes: nodes.map(({ id }) => id) }, words);
}

/** `node` is the group that is chosen. An action on `items` calls `onsent()` once it is decided. */
export function treeActions(app, store, onsent) {
  const edit = (...what) => (onsent(), editWithNotice(app, store, ...what));
  const count = (items) => plural(items.length, "item");
  /** A new group goes beside a leaf, and inside any other group. */
  const parentFor = (node) => (node.id && (isLeaf(node) || node.tentative) ? parentFor(node.above) : node);

  function create(node, items, name) {
    const words = `Made ${name ? quoted(name) : "a group"} of ${count(items)}`;
    return edit(node.tree, "new_group", { items, name, parent: parentFor(node).id }, words);
  }

  return {
    async moveItems(node, items) {
      const choice = await pickGroup(app, store, {
        title: `Move ${count(items)} to`,
        near: node,
        mayCreate: true,
      });
      if (choice?.name) return create(node, items, choice.name);
      if (!choice) return;
      const words = `Moved ${count(items)} to ${store.wordsFor(choice.node)}`;
      return edit(node.tree, "move_items", { items, node: choice.node.id }, words);
    },

    async newGroup(node, items) {
      const parent = parentFor(node);
      const name = await askName(app.root, {
        title: items.length ? `New group of ${count(items)}` : "New group",
        text: parent.id ? `It goes inside ${store.wordsFor(parent)}.` : "It goes at the top of the tree.",
        label: "Its name",
        action: "Make it",
        required: !items.length,
      });
      if (name !== null) return create(node, items, name);
    },

    async split(node, items) {
      const name = await askName(app.root, {
        title: `Split ${store.wordsFor(node)}`,
        text: `The ${count(items)} that you selected go to a new group, and so do the others that are more like them.`,
        label: "The new group’s name",
        action: "Split",
        required: false,
      });
      if (name !== null) return edit(node.tree, "split", { node: node.id, items, name }, "Split the group");
    },

    async merge(node) {
      const allows = (other) => !lineage(other).includes(node) && !lineage(node).includes(other);
      const choice = await pickGroup(app, store, {
        title: `Merge ${store.wordsFor(node)} with`,
        near: node,
        allows,
      });
      if (!choice) return;
      // The group on show lives on, unless only the other has a name.
      const nodes =
        store.nameOf(choice.node) && !store.nameOf(node) ? [choice.node, node] : [node, choice.node];
      await mergeGroups(app, store, nodes);
      return nodes[0];
    },

    async moveGroup(node) {
      const allows = (other) => !lineage(other).includes(node);
      const choice = await pickGroup(app, store, {
        title: `Move ${store.wordsFor(node)} into`,
        near: node,
        allows,
      });
      if (!choice) return;
      await edit(node.tree, "move_node", { node: node.id, parent: choice.node.id }, "Moved the group");
      return node;
    },

    leaveOut: (node, items) => edit(node.tree, "leave_out_items", { items }, `Left out ${count(items)}`),
    bringBack: (node, items) =>
      edit(node.tree, "bring_back_items", { items }, `Brought back ${count(items)}`),

    askAbout(node) {
      const title = store.nameOf(node)
        ? quoted(store.nameOf(node))
        : `a group of ${plural(node.size, "item")}`;
      app.open("Questions", { owner: store.owner, version: node.tree.version, node: node.id }, title);
    },
  };
}
