// How right the labels are, what more answers would gain, and the one step to take next.
import { fill, h } from "../dom.js";
import { auditWords, chance, plural } from "../words.js";
import { startAudit } from "./audit.js";
import { accuracyChart } from "./chart.js";

/** The audit's figure while it holds, or else the model's own, or nothing. */
export function accuracyWords({ audit, accuracy, labelled }) {
  if (audit.result) return `${auditWords(audit.result)} by the audit`;
  return accuracy === null ? "" : `about ${chance(accuracy / 100)} ${labelled ? "right" : "grouped right"}`;
}

export function gainWords({ gain }) {
  if (gain === null) return "";
  return `ten more minutes would add ${gain < 1 ? "less than a point" : `about ${plural(Math.round(gain), "point")}`}`;
}

/** `begin(task)` does one of the tree view's tasks. Answering is no step for someone who has no screens left. */
export function nextStep(
  app,
  { steps, unnamed, audit, owner },
  begin = (task) => app.open("Tree", owner, task),
) {
  const name = app.tab.get("exhausted") ? steps.at(-1) : steps[0];
  const [words, take] = {
    answer: ["answer more", () => app.open("Questions")],
    name: [
      unnamed.length ? `name ${plural(unnamed.length, "group")}` : "name the groups",
      () => begin("name"),
    ],
    audit: [audit.done ? "finish the audit" : "audit the labels", () => startAudit(app, owner, audit)],
    download: ["download the labels", () => begin("download")],
  }[name];
  return { name, button: h("button.primary.step", { onclick: take }, `Next: ${words}`) };
}

const REASONS = {
  answer: "There are too few answers yet to say how right the groups are.",
  name: "A name labels every item in its group.",
  audit: "An audit measures the labels on items drawn at random.",
  download: "The labels are measured and ready.",
};

const capitalized = (words) => words.replace(/^./, (letter) => letter.toUpperCase());

/** Above the tree. */
export function guideStrip(app, begin) {
  const element = h("div.guide", { hidden: true });
  let shown;

  function show(progress) {
    if (shown === (shown = JSON.stringify(progress))) return;
    const step = nextStep(app, progress, begin);
    const [figure, gain] = [accuracyWords(progress), step.name !== "download" && gainWords(progress)];
    const remarks = [
      progress.audit.is_outdated && "The labels have changed since the audit. ",
      gain && `${capitalized(gain)}. `,
    ];
    const reason = !(step.name === "answer" && figure) && h("span.reason", {}, REASONS[step.name]);
    const words = [
      figure && h("strong", {}, capitalized(figure)),
      h("span.muted", {}, remarks.filter(Boolean), reason),
    ];
    fill(element, accuracyChart(progress), h("p", {}, words.filter(Boolean)), step.button);
    element.hidden = false;
  }

  return { element, show };
}
