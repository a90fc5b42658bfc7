// The view that compares the people who have answered.
import { fill, h, placeholder, write } from "./dom.js";
import { download } from "./download.js";
import { linksPanel } from "./links.js";
import { peopleTable } from "./people_table.js";
import { personActions } from "./person_actions.js";
import { number, plural, quoted } from "./words.js";
import { strip } from "./zoom.js";

// Each load reads all the answers, so it is less frequent than the other views' polls.
const LEARNING_MS = 1000;
const SETTLED_MS = 4000;
const AT_ONCE = 20;
const listed = (names) => new Intl.ListFormat("en").format(names);

export function peopleView(app) {
  const links = linksPanel(app);
  const onchange = () => (links.refresh(), app.attempt(load));
  const table = peopleTable(app, (person) => personActions(app, person, onchange));
  const summary = h("p.muted");
  const save = h("button", { onclick: saveAnswers }, "Download the answers");
  const differences = h("div");
  const more = h("button.more", { onclick: () => ((most += AT_ONCE), app.attempt(load)) });
  const nobody = placeholder("Nobody has answered yet", "Each person appears here after a first answer.");
  const comparison = h("div", {}, h("h2", {}, "Where they disagree"), differences, more);
  const header = h("header", {}, h("div", {}, h("h1", {}, "People"), summary), save);
  const parts = [header, nobody, table.element, links.element, comparison];
  const element = h("section.sheet.people", { "aria-busy": "true" }, parts);
  for (const part of [save, nobody, table.element, comparison]) part.hidden = true;
  let shown = "";
  let most = AT_ONCE;
  let due = Infinity;

  async function saveAnswers() {
    if (save.ariaBusy === "true") return;
    save.ariaBusy = "true";
    await app.attempt(() => download(app, { name: "answers.csv" }));
    save.ariaBusy = "false";
  }

  function disagreement({ person, lacking, rival, ...own }) {
    const group = ({ name, size }) => `${name ? quoted(name) : "a group"} of ${plural(size, "item")}`;
    const side = (name, words, { items }) =>
      h("div", {}, h("p", {}, h("strong", {}, name), words), strip(app, items));
    const [first, ...others] = lacking;
    const also = others.length ? `. The answers of ${listed(others)} go against ${person}’s too` : "";
    return h(
      "li",
      {},
      side(person, ` keeps these apart, in ${group(own)}`, own),
      side(first, ` puts them with these, in ${group(rival)}${also}`, rival),
    );
  }

  function showDifferences({ people, compared, disagreements, disagreement_count: count }, isPending) {
    const isSample = compared < people.filter(({ excluded }) => !excluded).length;
    const among = isSample ? ` Among the ${compared} who have answered most.` : "";
    const rest = count - disagreements.length;
    const part = rest ? `The ${number(disagreements.length)} largest of ` : "";
    let remark = `${part}${plural(count, "difference")} that both people’s answers support.${among}`;
    if (compared < 2) remark = "This needs a second person.";
    else if (!count) remark = isPending ? "Comparing their trees…" : `Nowhere that both were asked about.${among}`;
    more.hidden = !rest;
    write(more, `Show ${Math.min(rest, AT_ONCE)} more`);
    const now = JSON.stringify([remark, disagreements]);
    if (now === shown) return;
    shown = now;
    fill(differences, h("p.muted", {}, remark), h("ul.disagreements", {}, disagreements.map(disagreement)));
  }

  function show(reply) {
    const { people, learning, trouble } = reply;
    nobody.hidden = people.length > 0;
    save.hidden = table.element.hidden = comparison.hidden = !people.length;
    let remark = "Choose a name to see that person’s own tree.";
    if (trouble) remark = `The model cannot learn: ${trouble}`;
    else if (learning && people.some(({ reliability }) => reliability === null))
      remark = "Reliability fills in as the model learns.";
    const count = `${people.length.toLocaleString("en")} ${people.length === 1 ? "person" : "people"}.`;
    write(summary, people.length ? `${count} ${remark}` : "");
    table.show(people);
    showDifferences(reply, learning);
  }

  async function load() {
    due = performance.now() + SETTLED_MS;
    const reply = await app.server.call("compare", { most });
    show(reply);
    element.ariaBusy = false;
    element.dataset.learning = reply.learning;
    due = performance.now() + (reply.learning ? LEARNING_MS : SETTLED_MS);
  }

  app.attempt(load);
  return { element, poll: () => Promise.all([performance.now() >= due && load(), links.poll()]) };
}
