// What stands in place of a screen when there is none.
import { copyField } from "../copying.js";
import { h, placeholder } from "../dom.js";
import { auditPlan, auditResult, startAudit } from "../finishing/audit.js";
import { nextStep } from "../finishing/guide.js";

export const isSpent = (app, focus, { answered, budget }) => !focus.audit && budget && answered >= budget;

export function ending(app, focus, state) {
  if (focus.audit) return auditEnding(app, focus, state.audit);
  const isOver = app.about.guest
    ? state.ending
    : state.model_ready || state.trouble || isSpent(app, focus, state);
  if (!isOver) return placeholder("One moment", "The model is choosing a screen.");
  const title = isSpent(app, focus, state) ? "That was the last one. Thank you." : "No questions are left.";
  if (app.about.guest) return completion(title, state.ending);
  app.tab.set("exhausted", true);
  const seeTree = h("button.primary", { onclick: () => app.open("Tree", focus.owner) }, "See the tree");
  const next = state.progress ? nextStep(app, state.progress).button : seeTree;
  return h("div.ending", {}, placeholder(title, "Every answer is saved."), next);
}

function auditEnding(app, { owner }, audit) {
  if (!audit)
    return placeholder("One moment", "The audit begins once the model has learned the latest answers.");
  const inTree = (...task) => app.open("Tree", owner, ...task);
  const [task, words] = audit.of_labels ? ["download", "download the labels"] : ["name", "name the groups"];
  const more = () => startAudit(app, owner, audit);
  return h(
    "div.ending.audited",
    {},
    audit.result && h("h2", {}, "The audit is done"),
    audit.result
      ? auditResult(audit.result, (labels) => inTree("merge", labels))
      : h("p", {}, auditPlan(audit)),
    h(
      "div.buttons",
      {},
      h("button.primary", { onclick: () => inTree(task) }, `Next: ${words}`),
      audit.has_more && h("button", { onclick: more }, "Audit more"),
    ),
  );
}

function completion(title, { code, return_to: address }) {
  const next = code ? "Your completion code is:" : address ? "One step is left." : "You can close this tab.";
  return h(
    "div.ending.completion",
    {},
    placeholder(title, `Every answer is saved. ${next}`),
    code && copyField("Completion code", code),
    address && h("a", { href: address, rel: "noreferrer" }, `Finish at ${new URL(address).hostname}`),
  );
}
