// The view of a tree. It keeps what the person is looking at, and draws its parts from that.
import { h, placeholder } from "../dom.js";
import { guideStrip } from "../finishing/guide.js";
import { shapeOf } from "../items.js";
import { runKey } from "../keyboard.js";
import { conflictList } from "./conflicts.js";
import { detailPane } from "./detail.js";
import { finder } from "./finder.js";
import { treeHeading } from "./heading.js";
import { editHistory } from "./history.js";
import { treeOutline } from "./outline.js";
import { mergeLabels, openDownloads } from "./results.js";
import { treeStore } from "./store.js";

/** `owner` is a person, or nobody for the common tree. `task` is begun on its `subject` as soon as the tree is there. */
export function treeView(app, owner, task, subject) {
  // `group` is an identity; none, or one that is gone, means the root.
  let looking = { group: null, filter: null, words: "", byMeaning: false, like: null, typicalFirst: true };

  const store = treeStore(app, owner ?? "", draw);
  const history = editHistory(app, store);
  const [heading, conflicts] = [treeHeading(app, store, history), conflictList(app, store)];
  const find = finder(app, store, (change, opens) => look({ group: null, like: null, ...change }, opens));
  const outline = treeOutline(app, store, choose);
  const detail = detailPane(app, store, history, {
    change: look,
    goTo,
    back: () => (panes.dataset.pane = "groups"),
  });

  const tasks = {
    name: nameGroups,
    merge: (labels) => mergeLabels(app, store, labels),
    download: () => openDownloads(app, store),
  };
  const guide = guideStrip(app, (name) => tasks[name]());

  const use = () => (store.isInUse = true);
  const groups = h("section.groups", {}, conflicts.element, outline.element);
  const panes = h("div.panes", { "data-pane": "groups" }, groups, detail.element);
  const body = h("div.body", { hidden: true, onpointerdown: use, onfocusin: use }, find.element, panes);
  const waiting = placeholder("The first tree is on its way", "You can go on answering meanwhile.");
  const element = h(
    "section.tree",
    { "data-shape": shapeOf(app) },
    heading.element,
    guide.element,
    waiting,
    body,
  );

  const chosen = () => store.tree.byIdentity.get(looking.group) ?? store.tree.nodes[0];

  /** With `opens`, a narrow window turns from the groups to the items. */
  function look(change, opens = false) {
    if (change.filter === "doubtful") change.typicalFirst = false;
    if (change.like) find.clear();
    looking = { ...looking, ...change };
    if (opens) panes.dataset.pane = "items";
    draw();
  }

  function choose({ identity }, opens) {
    const filter = looking.filter === "left_out" ? null : looking.filter;
    look({ group: identity, filter, words: "", like: null }, opens);
  }

  function goTo({ identity }) {
    find.clear();
    look({ group: identity, filter: null, words: "", like: null });
    outline.reveal(chosen());
  }

  function draw() {
    heading.show();
    element.ariaBusy = !store.tree || store.news.learning;
    if (!store.tree) return;
    [waiting.hidden, body.hidden] = [true, false];
    guide.show(store.progress());
    find.show(looking);
    conflicts.show();
    outline.show({ chosen: chosen().identity, keeps: find.keeps() });
    detail.show(looking, chosen());
    if (task && !store.news.learning) beginTask();
  }

  function beginTask() {
    const begin = tasks[task];
    task = null;
    app.tab.set("view", ["Tree", owner]);
    begin(subject);
  }

  async function nameGroups() {
    await app.attempt(store.refresh);
    panes.dataset.pane = "groups";
    find.clear();
    look({ group: null, filter: null, words: "", like: null });
    outline.nameThese(store.progress().unnamed);
  }

  const keys = { "/": find.focus, n: outline.nameNext, u: history.undo };
  const keydown = (event) => store.tree && (runKey(keys, event) || detail.keydown(event));

  // A name that is still being typed is not lost to a reload.
  const closing = new AbortController();
  addEventListener("pagehide", outline.saveTyping, { signal: closing.signal });
  app.attempt(store.refresh);
  return { element, poll: store.poll, keydown, close: () => (closing.abort(), outline.saveTyping()) };
}
