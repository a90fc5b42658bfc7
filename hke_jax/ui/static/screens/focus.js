// The line that says when screens are an audit, or are about one branch.
import { h, write } from "../dom.js";
import { auditWords, plural } from "../words.js";

/** `title` is the branch's, for a focus that is no audit. */
export function focusLine(app, focus, title) {
  const text = h("span", { dir: "auto" }, title && `Only about ${title}`);
  const stop = focus.audit
    ? h("button", { onclick: () => app.open("Tree", focus.owner) }, "Finish the audit")
    : h("button", { onclick: () => app.open("Questions") }, "Ask about everything");
  const element = h("div.focus", { hidden: !focus.audit && !title }, text, stop);

  function show({ audit, focus_lost }) {
    if (focus_lost) write(text, `${title} has changed, so these screens are about everything.`);
    if (!focus.audit) return;
    const isUnderWay = audit && !audit.answers_since;
    const result = isUnderWay && `${auditWords(audit)} after ${plural(audit.screens, "check")}`;
    write(text, `Audit: ${result || "these items are drawn at random. More checks narrow the result."}`);
  }

  return { element, show };
}
