// The end of a job: how good the labels are, and the files that hold them.
import { openDialog } from "../dialogs.js";
import { h, write } from "../dom.js";
import { download } from "../download.js";
import { auditWords, number, plural } from "../words.js";

const FILES = [
  [
    "labels.csv",
    "Labels",
    "Each item’s label, and whether it was stated, checked or inferred. For a spreadsheet.",
  ],
  ["tree.json", "Tree", "The groups, their names and their items. For a program."],
  ["report.html", "Report", "The tree, a map of the items and the audit, as one page. For someone else."],
  ["answers.csv", "Answers", "Each answer, with its person, the order shown and the response time."],
];

export function openAudit(app, store) {
  const { audit } = store.tree.progress;
  const start = () => (dialog.close(), app.open("Questions", { owner: store.owner, audit: true }));
  const isUnderWay = audit && !audit.answers_since;
  const since = audit?.answers_since ? ` You have given ${plural(audit.answers_since, "answer")} since.` : "";
  const result = audit && [
    h("p.figure", {}, auditWords(audit)),
    h(
      "p",
      {},
      `The share of items that belong with their group, and its 95% interval, from ${plural(audit.screens, "check")}.${since}`,
    ),
  ];
  const method =
    "An audit checks items that are drawn at random. Thirty checks give a first idea, and a hundred an " +
    "interval about 12 points wide. It cannot see a wrong name, or one concept in two groups.";
  const button = h(
    "button.primary",
    { onclick: start, autofocus: true },
    isUnderWay ? "Go on auditing" : "Start an audit",
  );
  const dialog = openDialog(
    app.root,
    "small",
    "How good are the labels?",
    ...(result ?? []),
    h("p.muted", {}, method),
    h("p", {}, button),
  );
}

export function openDownloads(app, store) {
  const { labelled, items, unread } = store.tree.progress;
  const reading = unread ? ` ${number(unread)} were still being read when this tree was made.` : "";
  const state = `${number(labelled)} of ${plural(items, "item")} have a label.${reading}`;
  const newer = store.hasNewer() ? " These files are of the tree on show, and there is a newer one." : "";

  function offer([name, title, text]) {
    const onclick = async () => {
      if (button.ariaBusy === "true") return;
      button.ariaBusy = "true";
      write(button, "Preparing…");
      await app.attempt(() => download(app, { owner: store.owner, version: store.tree.version, name }));
      button.ariaBusy = "false";
      write(button, name);
    };
    const button = h(name === "labels.csv" ? "button.primary" : "button", { onclick }, name);
    return h("li", {}, h("div", {}, h("strong", {}, title), h("span.muted", {}, text)), button);
  }

  const list = h("ul", {}, FILES.map(offer));
  openDialog(app.root, "downloads", "Download", h("div.scroll", {}, h("p.muted", {}, state + newer), list));
}
