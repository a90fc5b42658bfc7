// What an audit will ask, and what it found.
import { h } from "../dom.js";
import { auditWords, pathWords, plural, quoted } from "../words.js";

const MORE_SCREENS = 10;

/** One that has reached its goal gets a further one. */
export function startAudit(app, owner, { done, goal }) {
  app.open("Questions", { owner, audit: true, goal: done >= goal ? done + MORE_SCREENS : 0 });
}

export function auditPlan({ of_labels, goal }) {
  if (!goal) return "There are no groups to audit yet.";
  const screens = `The audit takes at most ${plural(goal, "screen")}.`;
  return of_labels
    ? `${screens} You check the labels of items drawn at random, and whether the most alike groups are one ` +
        "concept. Only the items that you correct will change."
    : `${screens} No group has a name yet, so it can only check that items belong with their group. Name the ` +
        "groups first, and it also finds wrong names and concepts that are split in two.";
}

/** `merge(labels)` is offered for each concept that is split in two. */
export function auditResult(result, merge) {
  const { of_labels, screens, corrected, changed, twins } = result;
  const what = of_labels ? "have the right label" : "belong with their group";
  const remarks = [
    `The share of all items that ${what}, and its 95% interval, from ${plural(screens, "screen")}.`,
    of_labels && "Any item without a label counts as wrong.",
    corrected && `You corrected ${plural(corrected, "label")} on the way.`,
    changed && `The interval allows for the ${plural(changed, "item")} that changed since.`,
  ];
  const twin = (labels) => {
    const [larger, smaller] = labels.map((label) => quoted(pathWords(label)));
    const words = `${smaller} and ${larger} are one concept. The first counts as wrong until they are merged.`;
    return h(
      "li",
      {},
      h("span", { dir: "auto" }, words),
      h("button", { onclick: () => merge(labels) }, "Merge them"),
    );
  };
  return h(
    "div.result",
    {},
    h("p.figure", {}, auditWords(result)),
    h("p.muted", {}, remarks.filter(Boolean).join(" ")),
    twins.length > 0 && h("ul", {}, twins.map(twin)),
  );
}
