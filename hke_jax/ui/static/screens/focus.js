// The line that says when screens are an audit, or are about one branch.
import { h, write } from "../dom.js";

/** `title` is the branch's, for a focus that is no audit. */
export function focusLine(app, focus, title) {
  const text = h("span", { dir: "auto" }, focus.audit ? "Audit" : title && `Only about ${title}`);
  const meter = h("progress", { hidden: true, "aria-label": "Screens of the audit" });
  const stop = focus.audit
    ? h("button", { onclick: () => app.open("Tree", focus.owner) }, "Pause")
    : h("button", { onclick: () => app.open("Questions") }, "Ask about everything");
  const element = h("div.focus", { hidden: !focus.audit && !title }, text, meter, stop);
  let isPair = false;

  /** No figure shows before the end, so that none decides when to stop. */
  function show({ audit, focus_lost, question }) {
    if (focus_lost) write(text, `${title} has changed, so these screens are about everything.`);
    if (!audit) return;
    const goal = Math.max(audit.goal, focus.goal ?? 0);
    element.hidden = audit.done >= goal || !audit.has_more;
    Object.assign(meter, { hidden: false, max: goal || 1, value: audit.done });
    if (question) isPair = audit.of_labels && question.kind === "check";
    const purpose = isPair ? "are two groups one concept?" : "items drawn at random";
    const audits = audit.is_outdated ? "New audit, as the labels have changed" : "Audit";
    write(text, `${audits}, screen ${audit.done + 1} of ${goal}: ${purpose}`);
  }

  return { element, show };
}
