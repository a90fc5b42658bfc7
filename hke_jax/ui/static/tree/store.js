// The tree that is on show, and all that is read or edited through it.
import { askWhich } from "../dialogs.js";
import { pathWords, plural, quoted } from "../words.js";

// A name rests on the examples that were seen, and a narrow window shows few beside it.
const [NARROW_PX, NARROW_EXAMPLES] = [760, 2];

/**
 * Nodes are numbered anew in each version of a tree, so every call names the version that its nodes are from.
 * `identity` is what a node keeps from one version to the next.
 */
export function treeStore(app, owner, onchange) {
  const { server } = app;
  const unsavedNames = new Map();
  let examples = new Map();
  const arrived = new WeakMap();
  let edits = 0;
  // A language model's proposals, by identity.
  let [proposedNames, proposedParents] = [new Map(), new Map()];

  const store = {
    owner,
    tree: null,
    /** What the server last said: `version`, `progress`, `learning`, `trouble`, `proposals` and `people`. */
    news: null,
    /** By identity; null until the first have come. */
    suggestions: null,
    /** Since the person's last visit: a count of `items`, and the identities of `groups`. */
    changes: { items: 0, groups: new Set() },
    /** Once a person works on the tree, a newer one waits until they ask for it. */
    isInUse: false,

    nameOf: (node) => unsavedNames.get(node.identity) ?? (node.offered ? "" : node.name),
    /** The name that the taxonomy is guessed to have for it, or that a language model proposes. */
    offerFor: (node) => (store.nameOf(node) || unsavedNames.has(node.identity) ? "" : node.name || (proposedNames.get(node.identity) ?? "")),
    /** The parent that a language model proposes, until it has one. */
    parentOfferFor: (node) =>
      (store.nameOf(node) &&
        !lineage(node).some((each) => each !== node && each.id && each.name) &&
        proposedParents.get(node.identity)) ||
      "",
    suggestionFor: (node) => store.offerFor(node) || (store.suggestions?.get(node.identity) ?? ""),
    titleOf: (node) => store.nameOf(node) || (node.id ? "Unnamed group" : "All items"),
    /** For use inside a sentence. */
    wordsFor: (node) =>
      store.nameOf(node) ? quoted(store.nameOf(node)) : node.id ? "an unnamed group" : "the top",
    /** The names from the root down. */
    pathOf: (node) => lineage(node).map(store.nameOf).filter(Boolean).reverse(),
    labelOf: (node) => pathWords(store.pathOf(node)),
    groupAt: (label) =>
      store.tree.nodes.find((node) => store.nameOf(node) && store.labelOf(node) === pathWords(label)),
    /** The news has a later count for the same tree: an answer need not change a tree. */
    progress: () => (store.news.version === store.tree.version && store.news.progress) || store.tree.progress,
    hasNewer: () => Boolean(store.tree && store.news?.version && store.news.version !== store.tree.version),

    read: (name, body, tree = store.tree) => server.call(name, { owner, version: tree.version, ...body }),
    edit,
    rename,
    withdraw,
    examplesOf,
    poll,
    refresh,
  };

  /** Resolves to the `edits` that were made, or the `twin` that has the name; to nothing if the server refused. */
  async function edit(tree, name, body) {
    edits++;
    store.isInUse = true;
    try {
      const seen = { owner, version: tree.version, saw: asSeen(tree, body), author: app.person };
      const reply = await server.send(name, { ...seen, ...body });
      show(reply.tree);
      return { edits: reply.edits, twin: reply.tree.nodes[reply.twin] };
    } catch (error) {
      app.warn(`Not saved. ${error.message}`);
      store.isInUse = false;
    }
  }

  /** Each node that an edit speaks of, as it was on show. The edit is refused if that has changed. */
  function asSeen(tree, { node, parent, nodes = [] }) {
    const seen = (id) => {
      const { identity, name } = tree.nodes[id];
      const items = (tree.shape === store.tree.shape && arrived.get(examples.get(id))) || [];
      const shown = items.slice(0, app.root.clientWidth < NARROW_PX ? NARROW_EXAMPLES : undefined);
      return [id, [identity, unsavedNames.get(identity) ?? name, shown.map((item) => item.id)]];
    };
    return Object.fromEntries([...new Set([node, parent, ...nodes])].filter(Number.isInteger).map(seen));
  }

  /** The name shows at once, so that typing never waits. */
  async function rename(node, name) {
    const sent = edit(node.tree, "name", { node: node.id, name });
    unsavedNames.set(node.identity, name);
    const reply = await sent;
    if (unsavedNames.get(node.identity) === name) unsavedNames.delete(node.identity);
    onchange();
    return reply;
  }

  /** What rests on these edits goes with them, so the person is asked first. Resolves to whether they went. */
  async function withdraw(edits) {
    await server.settled();
    const { words } = (await app.attempt(() => server.call("dependents", { owner, edits }))) ?? {};
    if (!words) return false;
    const question = {
      title: `This takes back ${plural(words.length, "later edit")} too`,
      text: words.map((each) => `${each}.`).join(" "),
      choices: [
        ["Take them all back", true],
        ["Cancel", false],
      ],
    };
    if (words.length && !(await askWhich(app.root, question))) return false;
    return Boolean(await edit(store.tree, "withdraw", { edits }));
  }

  /** A promise of each node's typical items. The nodes are of one tree. */
  function examplesOf(nodes) {
    const known = nodes[0]?.tree.shape === store.tree?.shape ? examples : new Map();
    const missing = nodes.filter(({ id }) => !known.has(id));
    const reply =
      missing.length && store.read("typical", { nodes: missing.map(({ id }) => id) }, nodes[0].tree);
    missing.forEach(({ id }, index) => {
      const own = reply.then(({ items }) => items[index]).catch(() => []);
      known.set(id, own);
      own.then((items) => arrived.set(own, items));
    });
    return nodes.map(({ id }) => known.get(id));
  }

  /** Resolves to nothing if an edit has come between, whose own reply is newer. */
  async function unlessEdited(name) {
    const before = edits;
    await server.settled();
    const reply = await server.call(name, { owner, version: store.tree?.version ?? "" });
    return edits === before ? reply : null;
  }

  async function poll() {
    const news = await unlessEdited("tree_news");
    if (!news) return;
    if (store.tree && news.proposals !== store.news.proposals) app.attempt(() => readAround(store.tree));
    store.news = news;
    const isNew = news.version && news.version !== store.tree?.version;
    if (isNew && (!store.isInUse || news.shape === store.tree?.shape)) await refresh(false);
    else onchange();
  }

  async function refresh(isWanted = true) {
    const { tree, ...news } = (await unlessEdited("tree")) ?? {};
    if (!tree) return;
    store.news = { ...news, version: tree.version };
    if (isWanted || !store.isInUse || !store.tree || tree.shape === store.tree.shape) show(tree);
    else onchange();
  }

  function show(tree) {
    const earlier = store.tree;
    if (earlier && store.news.version === earlier.version) store.news.version = tree.version;
    store.news.progress = null;
    store.tree = linked(tree);
    if (tree.shape !== earlier?.shape) {
      examples = new Map();
      app.attempt(() => readAround(tree));
    }
    onchange();
  }

  /** What can follow the outline. A visit lasts until the person next answers, or closes the tab. */
  async function readAround(tree) {
    const visit = app.tab.get("visit") ?? Date.now();
    app.tab.set("visit", visit);
    const [{ names, proposed, parents }, { items, groups }] = await Promise.all([
      store.read("suggestions", {}, tree),
      store.read("visit", { person: app.person, visit }, tree),
    ]);
    if (tree.shape !== store.tree.shape) return;
    store.suggestions = new Map(tree.nodes.map((node) => [node.identity, names[node.id]]));
    const byIdentity = (pairs) => new Map(pairs.map(([id, name]) => [tree.nodes[id].identity, name]));
    [proposedNames, proposedParents] = [byIdentity(proposed), byIdentity(parents)];
    store.changes = { items, groups: new Set(groups) };
    onchange();
  }

  return store;
}

/** Gives each node its `tree` and the node `above` it, and the tree its nodes `byIdentity`. */
function linked(tree) {
  for (const node of tree.nodes) Object.assign(node, { tree, above: tree.nodes[node.parent] });
  return Object.assign(tree, { byIdentity: new Map(tree.nodes.map((node) => [node.identity, node])) });
}

/** The node and those above it. */
export function lineage(node) {
  const nodes = [];
  for (let each = node; each; each = each.above) nodes.push(each);
  return nodes;
}

/** Whether it has no groups inside but suggested ones. */
export const isLeaf = (node) => node.children.every((child) => node.tree.nodes[child].suggested);

/** Whether a person would think of it as a group. A suggested part is none, unless there is no other. */
export const isOffered = (node) => !node.tentative && (!node.suggested || node.parent === 0);

export const isNameable = (node) => node.id > 0 && node.size > 0 && isOffered(node);
