// The table of people, which sorts by any column. Rows outlast an update, and so does the focus in them.
import { arrange, h, write } from "./dom.js";
import { number, percent } from "./words.js";

const CARELESS = 0.25;
const SOURCES = { model: "model-labelled", simulated: "simulated", imported: "imported" };
const names = new Intl.Collator("en", { numeric: true });

const oneDecimal = new Intl.NumberFormat("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 }).format;
const counted = (key) => ({
  value: ({ [key]: { same, repeated } }) => (repeated ? same / repeated : null),
  text: (_, { [key]: { same, repeated } }) => `${same} of ${repeated}`,
});
// A first click sorts in the direction `first`, which puts those who need a look on top.
const COLUMNS = [
  { title: "Person", value: ({ name }) => name, first: 1 },
  {
    title: "Reliability",
    value: ({ reliability }) => reliability,
    text: (value) => value.toFixed(2),
    first: 1,
    meaning: "from 0, no better than chance, to 1",
  },
  { title: "Answers", value: ({ answered }) => answered, text: number, first: -1 },
  { title: "Minutes", value: ({ minutes }) => minutes, text: oneDecimal, first: -1 },
  {
    title: "Speed",
    value: (person) => person.seconds_each,
    text: (value) => `${oneDecimal(value)} s`,
    first: 1,
    meaning: "the median time for an answer",
  },
  {
    title: "Consistency",
    ...counted("consistency"),
    first: 1,
    meaning: "the same answer to a screen asked again",
  },
  {
    title: "Agreement",
    ...counted("shared"),
    first: 1,
    meaning: "the same answer as someone else who had the screen or, for a program, the item",
    isOptional: true,
  },
  {
    title: "Tree",
    value: ({ agreement }) => agreement,
    text: percent,
    first: 1,
    meaning: "how far the person’s answers agree with the common tree, from 0% for guessing",
    isOptional: true,
  },
];

/** `actions(person)` makes the control at the end of a row. */
export function peopleTable(app, actions) {
  const rows = new Map();
  const body = h("tbody");
  const heads = COLUMNS.map(({ title }) =>
    h("th", { scope: "col" }, h("button.bare", { onclick: () => sortBy(title) }, title)),
  );
  const head = h("thead", {}, h("tr", {}, heads, h("th", { scope: "col", "aria-label": "Actions" })));
  const legend = h("p.muted.legend");
  const announcement = h("p.unseen", { role: "status" });
  const table = h("table", { "aria-label": "People" }, head, body);
  let people = [];
  let order = app.tab.get("people order") ?? { title: null, direction: 1 };

  function sortBy(title) {
    const { first } = COLUMNS.find((column) => column.title === title);
    order = { title, direction: order.title === title ? -order.direction : first };
    app.tab.set("people order", order);
    show(people);
    write(announcement, `Sorted by ${title.toLowerCase()}, ${directionWord()}.`);
  }

  const directionWord = () => (order.direction > 0 ? "ascending" : "descending");

  /** Those without a value come last in either direction. */
  function sorted() {
    const { value } = COLUMNS.find(({ title }) => title === order.title) ?? { value: () => 0 };
    return people.toSorted((first, second) => {
      const [a, b] = [value(first), value(second)];
      if (a === null || b === null) return (a === null) - (b === null);
      return order.direction * (typeof a === "string" ? names.compare(a, b) : a - b);
    });
  }

  function newRow(person) {
    const { name } = person;
    const open = { title: "See this person’s tree", dir: "auto", onclick: () => app.open("Tree", name) };
    const [marks, cells] = [h("span.marks"), COLUMNS.slice(1).map(() => h("td"))];
    const last = h("td.actions", {}, actions(person));
    const ids = h("span.ids", { title: "The id from the platform. No download holds it." });
    const element = h("tr", {}, h("th", { scope: "row" }, h("button.link", open, name), ids, marks), cells, last);
    return { element, ids, marks, cells };
  }

  function updated(person, isShown) {
    if (!rows.has(person.name)) rows.set(person.name, newRow(person));
    const row = rows.get(person.name);
    const marks = [person.excluded && "excluded", ...person.sources.map((source) => SOURCES[source])];
    write(row.ids, person.ids.join(", "));
    write(row.marks, marks.filter(Boolean).join(", "));
    row.element.classList.toggle("excluded", person.excluded);
    row.cells[0].classList.toggle("careless", (person.reliability ?? 1) < CARELESS);
    for (const [index, { value, text }] of COLUMNS.slice(1).entries()) {
      write(row.cells[index], value(person) === null ? "–" : text(value(person), person));
      row.cells[index].hidden = !isShown[index + 1];
    }
    return row.element;
  }

  function show(newer) {
    people = newer;
    const isShown = COLUMNS.map(({ isOptional, value }) => !isOptional || people.some((p) => value(p) !== null));
    for (const [index, cell] of heads.entries()) {
      cell.hidden = !isShown[index];
      if (COLUMNS[index].title === order.title) cell.setAttribute("aria-sort", directionWord());
      else cell.removeAttribute("aria-sort");
    }
    arrange(
      body,
      sorted().map((person) => updated(person, isShown)),
    );
    const explained = COLUMNS.filter(({ meaning }, index) => meaning && isShown[index]);
    write(legend, explained.map(({ title, meaning }) => `${title}: ${meaning}.`).join(" "));
  }

  return { element: h("div", {}, h("div.roll", {}, table), legend, announcement), show };
}
