// How far a person has come, in their own terms.
import { fill, h, write } from "../dom.js";
import { auditWords, chance, number, plural } from "../words.js";

export function progressLine({ budget, guest }, isAudit) {
  const meter = h("progress", { max: budget, value: 0, hidden: !budget, "aria-label": "Answers given" });
  const [count, minutes, facts] = [h("span.count"), h("span.minutes"), h("span.facts")];
  const remark = h("p.news", { role: "status" });
  let shown;
  let hasAnswered = false;

  return {
    element: h("footer", {}, h("div.tally", {}, facts, minutes, count, meter), remark),

    /** What changes with each answer. */
    showTally({ answered, seconds }) {
      hasAnswered = answered > 0;
      meter.value = answered;
      write(count, budget ? `${answered} of ${plural(budget, "answer")}` : plural(answered, "answer"));
      write(minutes, plural(Math.round(seconds / 60), "minute"));
    },

    /** What changes with each model. */
    showNews(news) {
      if (guest) return;
      const [tone, text] = remarkOn(news);
      remark.dataset.tone = tone;
      write(remark, text);
      // During an audit, its own line has the newest figure.
      const terms = [news.progress, hasAnswered && !isAudit];
      if (shown !== (shown = JSON.stringify(terms))) fill(facts, factsOf(...terms));
    },
  };
}

function factsOf(progress, showsShare) {
  if (!progress) return [];
  const { groups, checked, items, right, audit } = progress;
  const estimate = "The model’s own estimate. An audit, in the tree, measures it.";
  const share =
    audit && !audit.answers_since
      ? h("span", { title: "By the audit" }, auditWords(audit))
      : right !== null && h("span", { title: estimate }, `about ${chance(right)} right`);
  return [
    h("span", {}, `${plural(groups, "group")} found`),
    h("span", {}, `${number(checked)} of ${plural(items, "item")} checked`),
    showsShare && share,
  ];
}

function remarkOn({ trouble, settled, model_ready, encoded: [done, total] }) {
  if (trouble) return ["warning", `The model cannot learn, so questions are random. ${trouble}`];
  const reading = done < total ? `Reading the items: ${number(done)} of ${number(total)}. ` : "";
  if (!model_ready) return ["", `${reading}Questions are random until the model has started.`];
  if (reading) return ["", reading];
  return ["settled", settled ? "The tree has settled: more answers are unlikely to change it." : ""];
}
