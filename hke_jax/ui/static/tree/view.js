// The view of a tree. It keeps what the person is looking at, and draws its parts from that.
import { h, placeholder } from "../dom.js";
import { shapeOf } from "../items.js";
import { runKey } from "../keyboard.js";
import { conflictList } from "./conflicts.js";
import { detailPane } from "./detail.js";
import { finder } from "./finder.js";
import { treeHeading } from "./heading.js";
import { editHistory } from "./history.js";
import { treeOutline } from "./outline.js";
import { treeStore } from "./store.js";

/** `owner` is a person, or nobody for the common tree. */
export function treeView(app, owner) {
  // `group` is an identity; none, or one that is gone, means the root.
  let looking = { group: null, filter: null, words: "", byMeaning: false, like: null, typicalFirst: true };

  const store = treeStore(app, owner ?? "", draw);
  const history = editHistory(app, store);
  const [heading, conflicts] = [treeHeading(app, store, history), conflictList(app, store)];
  const find = finder(app, store, (change, opens) => look({ group: null, like: null, ...change }, opens));
  const outline = treeOutline(app, store, choose);
  const detail = detailPane(app, store, { change: look, goTo, back: () => (panes.dataset.pane = "groups") });

  const use = () => (store.isInUse = true);
  const groups = h("section.groups", {}, conflicts.element, outline.element);
  const panes = h("div.panes", { "data-pane": "groups" }, groups, detail.element);
  const body = h("div.body", { hidden: true, onpointerdown: use, onfocusin: use }, find.element, panes);
  const waiting = placeholder("The first tree is on its way", "You can go on answering meanwhile.");
  const element = h("section.tree", { "data-shape": shapeOf(app) }, heading.element, waiting, body);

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
    find.show(looking);
    conflicts.show();
    outline.show({ chosen: chosen().identity, keeps: find.keeps() });
    detail.show(looking, chosen());
  }

  const keys = { "/": find.focus, n: outline.nameNext, u: history.undo };
  const keydown = (event) => store.tree && (runKey(keys, event) || detail.keydown(event));

  // A name that is still being typed is not lost to a reload.
  const closing = new AbortController();
  addEventListener("pagehide", outline.saveTyping, { signal: closing.signal });
  app.attempt(store.refresh);
  return { element, poll: store.poll, keydown, close: () => (closing.abort(), outline.saveTyping()) };
}
