// The view that compares the people who have answered.
import { fill, h, placeholder } from "./dom.js";
import { linksPanel } from "./links.js";
import { personActions } from "./person_actions.js";
import { percent, plural } from "./words.js";
import { strip } from "./zoom.js";

export function peopleView(app) {
  const element = h("section.sheet.people");
  const listed = (names) => new Intl.ListFormat("en").format(names);
  const panel = linksPanel(app);
  let isLearning = false;
  let shown = "";

  const personRow = ({ name, answered, consistency: { same, repeated }, agreement }) =>
    h(
      "tr",
      {},
      h(
        "th",
        { scope: "row" },
        h("button.link", { title: "See this person’s tree", onclick: () => app.open("Tree", name) }, name),
      ),
      h("td", {}, answered.toLocaleString("en")),
      h("td", {}, repeated ? `${same} of ${repeated}` : "–"),
      h("td", {}, agreement === null ? "–" : percent(agreement)),
      h("td", {}, personActions(app, { name }, () => (panel.refresh(), app.attempt(load)))),
    );

  function disagreement({ person, lacking, name, size, items }) {
    const has = h(
      "p",
      {},
      h("strong", {}, person),
      ` has ${name ? `“${name}”` : "this group"}, of ${plural(size, "item")}`,
    );
    const lack = h("p.muted", {}, `${listed(lacking)} ${lacking.length > 1 ? "do" : "does"} not`);
    return h("li", {}, h("div", {}, has, lack), strip(app, items));
  }

  function show({ people, disagreements }) {
    if (!people.length)
      return fill(
        element,
        placeholder("Nobody has answered yet", "Each person appears here after a first answer."),
        panel.element,
      );
    const titles = ["Person", "Answers", "Consistency", "Agreement"].map((title) =>
      h("th", { scope: "col" }, title),
    );
    const none = people.length < 2 ? "This needs a second person." : "Nowhere so far.";
    fill(
      element,
      h(
        "header",
        {},
        h("div", {}, h("h1", {}, "People"), h("p.muted", {}, "Choose a name to see that person’s own tree.")),
      ),
      h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, people.map(personRow))),
      h(
        "p.muted.legend",
        {},
        "Consistency: the same answer to a question asked again. Agreement: random questions that a person’s tree and the common tree answer alike.",
      ),
      panel.element,
      h("h2", {}, "Where they disagree"),
      disagreements.length
        ? h("ul.disagreements", {}, disagreements.map(disagreement))
        : h("p.muted", {}, none),
    );
  }

  async function load() {
    const reply = await app.server.call("compare", {});
    element.ariaBusy = isLearning = reply.learning;
    if (shown !== JSON.stringify(reply)) show(reply);
    shown = JSON.stringify(reply);
  }

  app.attempt(load);
  return { element, poll: () => isLearning && load() };
}
