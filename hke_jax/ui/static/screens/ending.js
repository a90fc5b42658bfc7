// What stands in place of a screen when there is none.
import { copyField } from "../copying.js";
import { h, placeholder } from "../dom.js";

export const isSpent = ({ about: { budget } }, focus, { answered }) =>
  !focus.audit && budget && answered >= budget;

export function ending(app, focus, state) {
  const isOver = app.about.guest ? state.ending : state.model_ready || state.trouble || isSpent(app, focus, state);
  if (!isOver) return placeholder("One moment", "The model is choosing a screen.");
  const title = isSpent(app, focus, state) ? "That was the last one. Thank you." : "No questions are left.";
  if (app.about.guest) return completion(title, state.ending);
  return h(
    "div.ending",
    {},
    placeholder(title, "Every answer is saved. Name the groups in the tree to label the items."),
    h("button.primary", { onclick: () => app.open("Tree", focus.owner) }, "See the tree"),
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
