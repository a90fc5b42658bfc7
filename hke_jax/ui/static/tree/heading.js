// The head of the tree view: whose tree it is, how far it has come, and the way to its results.
import { fill, h, write } from "../dom.js";
import { number, plural } from "../words.js";
import { openAudit, openDownloads } from "./results.js";

export function treeHeading(app, store, history) {
  const { owner } = store;
  const [summary, remark] = [h("p.muted"), h("span.muted", { role: "status" })];
  const newer = h(
    "button.newer",
    { hidden: true, onclick: () => app.attempt(store.refresh) },
    "Show the newer tree",
  );
  const onchange = () => app.open("Tree", owners.value);
  const owners = h("select", { "aria-label": "Whose tree", hidden: true, onchange });
  const buttons = [
    h(
      "button",
      {
        title: "Every edit, to take any back. U takes back your last.",
        onclick: () => app.attempt(history.open),
      },
      "History",
    ),
    h("button", { onclick: () => openAudit(app, store) }, "Audit"),
    h("button", { onclick: () => openDownloads(app, store) }, "Download"),
  ];
  const title = h("div.heading", {}, h("h1", {}, owner ? `${owner}’s tree` : "The tree"), summary);

  function showOwners(people) {
    if (owners.length === people.length + 1) return;
    const option = (value) => h("option", { value, selected: value === owner }, value || "Everyone");
    fill(owners, ["", ...people].map(option));
    owners.hidden = people.length < 2 && !owner;
  }

  function show() {
    for (const button of buttons) button.disabled = !store.tree;
    if (!store.news) return;
    showOwners(store.news.people);
    newer.hidden = !store.hasNewer();
    write(remark, newer.hidden ? remarkOn(store.news) : "");
    if (store.tree) write(summary, summaryOf(store.progress()));
  }

  show();
  return { element: h("header", {}, title, remark, newer, h("div.buttons", {}, owners, buttons)), show };
}

const summaryOf = ({ labelled, items }) => `${number(labelled)} of ${plural(items, "item")} labelled`;

const remarkOn = ({ trouble, learning }) => trouble ?? (learning ? "Newer labels are on the way…" : "");
