// The end of a job: how good the labels are, and the files that hold them.
import { openDialog } from "../dialogs.js";
import { h, write } from "../dom.js";
import { download } from "../download.js";
import { auditPlan, auditResult, startAudit } from "../finishing/audit.js";
import { auditWords, number, plural } from "../words.js";
import { mergeGroups } from "./actions.js";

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
  const { audit } = store.progress();
  const closing = (action) => () => (dialog.close(), action());
  const isComplete = audit.done >= audit.goal;
  const label = !audit.done
    ? "Start an audit"
    : isComplete
      ? "Audit more, for a narrower interval"
      : "Go on auditing";
  const start = closing(() => startAudit(app, store.owner, audit));
  const content = [
    audit.result && auditResult(audit.result, (pair) => closing(() => mergeLabels(app, store, pair))()),
    audit.is_outdated &&
      h("p", {}, "The labels have changed since the last audit, so its figure no longer holds."),
    !(audit.done && isComplete) && h("p.muted", {}, auditPlan(audit)),
    audit.has_more && h(isComplete ? "button" : "button.primary", { onclick: start, autofocus: true }, label),
  ];
  const dialog = openDialog(app.root, "audit", "How good are the labels?", h("div.scroll", {}, content));
}

/** The second label's group joins the first one's. */
export function mergeLabels(app, store, labels) {
  const groups = labels.map(store.groupAt);
  if (groups.includes(undefined)) return app.warn("One of these groups is gone; use “Merge with…” instead.");
  return mergeGroups(app, store, groups);
}

export function openDownloads(app, store) {
  const state = h("p.muted");

  /** The files are of the study as it stands, so the tree on show catches up with them. */
  async function catchUp() {
    await store.refresh();
    const { labelled, items, unread, audit } = store.progress();
    const reading = unread ? ` ${number(unread)} are still being read.` : "";
    const audited = audit.result ? ` By the audit, ${auditWords(audit.result)}.` : "";
    const counts = `${number(labelled)} of ${plural(items, "item")} have a label of their own.${reading}${audited}`;
    write(
      state,
      store.news.learning ? "The files will take in the latest answers, which may take a moment." : counts,
    );
  }

  function offer([name, title, text]) {
    const isMain = name === "labels.csv";
    const onclick = async () => {
      if (button.ariaBusy === "true") return;
      button.ariaBusy = "true";
      write(button, "Preparing…");
      await app.attempt(() => download(app, { owner: store.owner, name }).then(catchUp));
      button.ariaBusy = "false";
      write(button, name);
    };
    const button = h(isMain ? "button.primary" : "button", { onclick, autofocus: isMain }, name);
    return h("li", {}, h("div", {}, h("strong", {}, title), h("span.muted", {}, text)), button);
  }

  const list = h("ul", {}, FILES.map(offer));
  openDialog(app.root, "downloads", "Download", h("div.scroll", {}, state, list));
  app.attempt(catchUp);
}
