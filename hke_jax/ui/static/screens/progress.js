// How far a person has come, in their own terms, and what to do next.
import { fill, h, write } from "../dom.js";
import { accuracyChart } from "../finishing/chart.js";
import { accuracyWords, gainWords, nextStep } from "../finishing/guide.js";
import { number, plural } from "../words.js";

/** An audit has its own line, and shows nothing here but trouble. */
export function progressLine(app, focus) {
  const meter = h("progress", { value: 0, hidden: true, "aria-label": "Answers given" });
  const [count, minutes, facts] = [h("span.count"), h("span.minutes"), h("span.facts")];
  const [advice, remark] = [
    h("div.advice", { hidden: Boolean(app.about.guest) }),
    h("p.news", { role: "status" }),
  ];
  const tally = h("div.tally", { hidden: Boolean(focus.audit) }, facts, minutes, count, meter);
  let shown;
  let hasScreen = true;

  return {
    element: h("footer", {}, tally, advice, remark),

    /** What changes with each answer. */
    showTally({ question, answered, seconds, budget }) {
      const most = budget && Math.max(budget, answered);
      hasScreen = Boolean(question);
      if (question && !focus.audit) app.tab.remove("exhausted");
      Object.assign(meter, { hidden: !most, max: most || 1, value: answered });
      write(count, most ? `${answered} of ${plural(most, "answer")}` : plural(answered, "answer"));
      write(minutes, plural(Math.round(seconds / 60), "minute"));
    },

    /** What changes with each model. */
    showNews(news) {
      if (app.about.guest) return;
      const progress = focus.audit ? null : news.progress;
      const [tone, text] = remarkOn(news, focus);
      remark.dataset.tone = tone;
      write(remark, text);
      [remark.hidden, advice.hidden] = [!text, Boolean(text)];
      if (shown === (shown = JSON.stringify([progress, hasScreen]))) return;
      fill(facts, progress ? factsOf(progress) : []);
      fill(advice, progress ? adviceOn(app, progress, hasScreen) : []);
    },
  };
}

const factsOf = ({ groups, checked, items }) => [
  h("span", {}, `${plural(groups, "group")} found`),
  h("span", {}, `${number(checked)} of ${plural(items, "item")} checked`),
];

/** Without a screen, the ending has the next step. */
function adviceOn(app, progress, hasScreen) {
  const [step, figure] = [nextStep(app, progress), accuracyWords(progress)];
  const gain = step.name !== "download" && gainWords(progress);
  return [
    accuracyChart(progress),
    figure ? h("strong", {}, figure) : null,
    gain ? h("span.gain", {}, gain) : null,
    hasScreen && (step.name === "answer" ? h("strong", {}, "Next: keep answering") : step.button),
  ];
}

function remarkOn({ trouble, model_ready }, focus) {
  if (trouble) return ["warning", `The model cannot learn, so questions are random. ${trouble}`];
  return ["", model_ready || focus.audit ? "" : "Questions are random until the model has started."];
}
