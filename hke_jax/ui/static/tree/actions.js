// The edits of a tree. Each asks for what it lacks, and says what it did.
import { askName, askWhich } from "../dialogs.js";
import { folded, pathWords, plural, quoted } from "../words.js";
import { pickGroup } from "./picker.js";
import { lineage } from "./store.js";

const count = (items) => plural(items.length, "item");

/** Resolves to the group that has the name already, if that kept the edit from being made. */
async function edit(app, store, tree, name, body, words) {
  const reply = await store.edit(tree, name, body);
  if (reply && !reply.twin)
    app.notify(words, reply.edits.length > 0 && ["Undo", () => store.withdraw(reply.edits)]);
  return reply?.twin;
}

/** The first lives on. */
export function mergeGroups(app, store, nodes) {
  const words = `Merged two groups into ${store.wordsFor(nodes[0])}`;
  return edit(app, store, nodes[0].tree, "merge", { nodes: nodes.map(({ id }) => id) }, words);
}

const askAboutTwin = (app, store, twin, offer) =>
  askWhich(app.root, {
    title: `There is already ${quoted(store.nameOf(twin))}`,
    text: `The group ${quoted(store.labelOf(twin))} has ${plural(twin.size, "item")}. Two groups cannot have one label.`,
    choices: [
      [offer, true],
      ["Cancel", false],
    ],
  });

/** Resolves to the group that lives on. */
async function offerMerge(app, store, twin, node) {
  if (!(await askAboutTwin(app, store, twin, "Merge the two"))) return node;
  await mergeGroups(app, store, [twin, twin.tree.byIdentity.get(node.identity) ?? node]);
  return twin;
}

export async function nameGroup(app, store, node, name) {
  const twin = (await store.rename(node, name))?.twin;
  if (twin) await offerMerge(app, store, twin, node);
}

/** Moves a group into the parent that is proposed for it, and on request the others for which that is. */
export async function acceptParent(app, store, node) {
  const name = store.parentOfferFor(node);
  const all = store.tree.nodes.filter((each) => store.parentOfferFor(each) === name);
  const nodes = await askWhich(app.root, {
    title: `Move into ${quoted(name)}`,
    text: `A language model proposes this parent for ${all.map(store.wordsFor).join(", ")}.`,
    choices: [
      ...(all.length > 1 ? [[`Move all ${all.length}`, all]] : []),
      [`Move ${store.wordsFor(node)}`, [node]],
      ["Cancel", null],
    ],
  });
  if (!nodes) return;
  const parent = () => store.tree.nodes.find((each) => each.id && folded(each.name) === folded(name));
  const made = parent() ? null : await store.edit(store.tree, "new_group", { items: [], path: [name] });
  const { identity } = made?.twin ?? parent() ?? {};
  const moves = [];
  for (const each of identity ? nodes : []) {
    // Each edit numbers the nodes anew.
    const [moved, above] = [each.identity, identity].map((key) => store.tree.byIdentity.get(key));
    const reply = moved && above && (await store.edit(store.tree, "move_node", { node: moved.id, parent: above.id }));
    moves.push(...(reply?.edits ?? []));
  }
  const undo = () => store.withdraw([...(made?.edits ?? []), ...moves]);
  if (moves.length) app.notify(`Moved ${plural(moves.length, "group")} into ${quoted(name)}`, ["Undo", undo]);
}

/** `node` is the group that is chosen. An action on `items` calls `onsent()` once it is decided. */
export function treeActions(app, store, history, onsent) {
  const send = (node, ...what) => (onsent(), edit(app, store, node.tree, ...what));
  const moveTo = (node, items) =>
    send(node, "move_items", { items, node: node.id }, `Moved ${count(items)} to ${store.wordsFor(node)}`);

  async function offerMove(twin, items) {
    if (twin && (await askAboutTwin(app, store, twin, `Move ${count(items)} there`)))
      await moveTo(twin, items);
  }

  /** With no items, it resolves to the group, to go to. */
  async function place(near, items, options) {
    const { node, path } = (await pickGroup(app, store, { near, mayCreate: true, ...options })) ?? {};
    if (node) return items.length ? void moveTo(node, items) : node;
    if (!path) return;
    const words = `Made ${quoted(pathWords(path))}${items.length ? ` of ${count(items)}` : ""}`;
    const twin = await send(near, "new_group", { items, path }, words);
    return items.length ? offerMove(twin, items) : (twin ?? store.groupAt(path));
  }

  return {
    moveItems: (node, items) => place(node, items, { title: `Move ${count(items)} to` }),
    newGroup: (node, items) =>
      place(node, items, {
        title: items.length ? `New group of ${count(items)}` : "New group",
        prefersNew: true,
      }),
    /** `nodes` are those in which the items were shown, if all of them were. */
    confirm: (node, items, nodes) => send(node, "confirm", { items, nodes }, `Confirmed ${count(items)}`),

    async split(node, items) {
      const above = store.labelOf(node.above);
      const name = await askName(app.root, {
        title: `Split ${store.wordsFor(node)}`,
        text:
          `The ${count(items)} that you selected go to a new group ${above ? `inside ${quoted(above)}` : "at the top of the tree"}, ` +
          "and so do the others that are more like them.",
        label: "The new group’s name",
        action: "Split",
        required: false,
      });
      if (name === null) return;
      await offerMove(await send(node, "split", { node: node.id, items, name }, "Split the group"), items);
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
      const twin = await send(
        node,
        "move_node",
        { node: node.id, parent: choice.node.id },
        "Moved the group",
      );
      return twin ? offerMerge(app, store, twin, node) : node;
    },

    async deleteGroup(node) {
      await send(node, "delete_group", { node: node.id }, `Deleted ${store.wordsFor(node)}`);
    },

    leaveOut: (node, items) => send(node, "leave_out_items", { items }, `Left out ${count(items)}`),

    async bringBack(node, items) {
      await send(node, "bring_back_items", { items }, `Brought back ${count(items)}`);
      history.noteBroughtBack(items);
    },

    askAbout(node) {
      const title = store.nameOf(node)
        ? quoted(store.nameOf(node))
        : `a group of ${plural(node.size, "item")}`;
      app.open("Questions", { owner: store.owner, version: node.tree.version, node: node.id }, title);
    },
  };
}
