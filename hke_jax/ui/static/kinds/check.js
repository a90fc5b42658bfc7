// A screen that sets items against the examples of a group. Marks are sent together.
import { h, keyButton, write } from "../dom.js";
import { iconButton } from "../icons.js";
import { digitOf, keyOf, runKey } from "../keyboard.js";
import { quoted } from "../words.js";
import { card } from "../screens/card.js";

const EXAMPLE_KEYS = ["Q", "W", "E"];
const CAPTIONS = { odd: "Out of place", unsure: "Unsure", gone: "Left out" };
const HINT = "Mark what is not of the examples’ kind, then send. None may be out of place, or all.";

/** `marks` has a key of CAPTIONS at each position that is marked, and is changed in place. */
export function board(app, { items, examples, group }, views, host, marks) {
  const positions = items.map((item, position) => position);
  const others = positions.slice(examples);
  const marked = (...kinds) => positions.filter((position) => kinds.includes(marks[position]));

  const cards = views.map((view, position) =>
    card({
      view,
      key: position < examples ? EXAMPLE_KEYS[position] : position - examples + 1,
      label: "Mark",
      onpick: () => toggle(position, "odd"),
      onzoom: () => host.zoom(position),
      onleave: host.leaveOut && (() => host.leaveOut(position)),
      tools: [iconButton("unsure", "Unsure (Shift and its key)", () => toggle(position, "unsure"))],
    }),
  );
  const send = keyButton("button.primary.send", "", "Enter", answer);
  const all = keyButton("button", "", "X", markAll);
  const name = nameField((text) => host.name(trusted(), text));

  /** The examples that stand for the group. */
  function trusted() {
    const kept = positions.slice(0, examples).filter((position) => !marks[position]);
    return (kept.length ? kept : [0]).map((position) => items[position].id);
  }

  const isAllMarked = () => others.every((position) => marks[position]);

  function toggle(position, kind) {
    if (!host.isReady() || marks[position] === "gone") return;
    marks[position] = marks[position] === kind ? undefined : kind;
    draw();
  }

  function markAll() {
    if (!host.isReady()) return;
    const [from, to] = isAllMarked() ? ["odd", undefined] : [undefined, "odd"];
    for (const position of others) if (marks[position] === from) marks[position] = to;
    draw();
  }

  function answer() {
    host.answer(marked("odd"), marked("unsure", "gone"));
  }

  function draw() {
    cards.forEach(({ element, choose, caption }, position) => {
      element.dataset.mark = marks[position] ?? "";
      choose.ariaPressed = marks[position] === "odd";
      write(caption, CAPTIONS[marks[position]] ?? "");
    });
    const count = marked("odd").length;
    const rest = marked("unsure", "gone").length ? "the rest" : "all";
    write(send.firstChild, count ? `Send: ${count} out of place` : `Send: ${rest} belong`);
    write(all.firstChild, isAllMarked() ? "Clear all" : "Mark all");
  }

  function keydown(event) {
    const example = EXAMPLE_KEYS.indexOf(keyOf(event).toUpperCase());
    const other = digitOf(event) > 0 ? digitOf(event) - 1 + examples : -1;
    const position = example >= 0 && example < examples ? example : other;
    if (!cards[position]) return runKey({ enter: answer, x: markAll, n: name.focus }, event);
    toggle(position, event.shiftKey ? "unsure" : "odd");
    return true;
  }

  draw();
  name.show(host.name && group ? (group.at(-1) ?? "") : null);
  const elements = cards.map(({ element }) => element);
  const heading = h("header", {}, h("h2", {}, examples > 1 ? "Examples" : "Example"), name.element);
  return {
    title: "Which of these do not belong with the examples?",
    hint: app.about.own_question ? `${HINT} Judge as for ${quoted(app.about.own_question)}` : HINT,
    element: h(
      "div.board.check",
      {},
      h("section.examples", {}, heading, h("div", {}, elements.slice(0, examples))),
      h("section.others", { "aria-label": "Items to check" }, elements.slice(examples)),
    ),
    buttons: [all, send],
    showGroup: name.show,
    goesOnWithoutItem: true,
    keydown,
  };
}

/** Enter and Escape leave the field, so that the next Enter sends the screen. */
function nameField(onchange) {
  let name;
  const input = h("input", {
    placeholder: "Name this group (N)",
    "aria-label": "Name this group",
    maxlength: 200,
    dir: "auto",
    onchange: () => input.value === name || onchange((name = input.value)),
    onkeydown({ key, isComposing }) {
      if (isComposing || !["Enter", "Escape"].includes(key)) return;
      if (key === "Escape") input.value = name;
      input.closest(".hke").focus({ preventScroll: true });
    },
  });
  return {
    element: input,
    focus: () => (input.focus(), input.select()),

    /** Examples that are in no group have a name of null, and no field. */
    show(given) {
      [input.hidden, input.value] = [given === null, (name = given ?? "")];
    },
  };
}
