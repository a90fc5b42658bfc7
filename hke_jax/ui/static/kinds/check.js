// A screen that sets items against the examples of a group. Marks are sent together.
import { fill, h, keyButton, write } from "../dom.js";
import { iconButton } from "../icons.js";
import { digitOf, keyOf, runKey } from "../keyboard.js";
import { quoted } from "../words.js";
import { card } from "../screens/card.js";
import { isSameLabel, pathOf, shortener, withParents } from "../screens/completion.js";
import { askToMerge } from "../screens/headings.js";
import { withCriterion } from "../screens/hints.js";
import { askLabel, labelField, labelText } from "../screens/label_field.js";

const EXAMPLE_KEYS = ["Q", "W", "E"];
const CAPTIONS = { odd: "Out of place", unsure: "Unsure", gone: "Left out" };
const HINT = "Mark what is not of the examples’ kind, then send. None may be out of place, or all.";

/** Its draft has `{ mark, label? }` at each position that is marked, where `mark` is "odd" or "unsure". */
export function board(app, question, views, host) {
  const { items, examples, labels, left_out, earlier } = question;
  const positions = items.map((item, position) => position);
  const [shown, others] = [positions.slice(0, examples), positions.slice(examples)];
  const keyAt = (position) => (position < examples ? EXAMPLE_KEYS[position] : position - examples + 1);
  const start = earlier ? draftOf(items, earlier) : [];
  const draft = () => host.draft() ?? start;
  const markAt = (position) => (left_out.includes(position) ? "gone" : draft()[position]?.mark);
  const marked = (...kinds) => positions.filter((position) => kinds.includes(markAt(position)));
  const trusted = () => shown.filter((position) => !markAt(position));
  const isAllMarked = () => others.every(markAt);
  const given = () => marked("odd").flatMap((at) => (draft()[at].label ? [[at, draft()[at].label]] : []));
  const known = () =>
    withParents([
      ...given().map(([, label]) => label),
      ...(question.group?.length ? [question.group] : []),
      ...labels,
    ]);
  let lastMarked = null;

  const cards = views.map((view, position) =>
    card({
      view,
      key: keyAt(position),
      label: "Mark",
      onpick: () => toggle(position, "odd"),
      onzoom: () => host.zoom(position),
      onleave: host.leaveOut && (() => host.leaveOut(position)),
      tools: [iconButton("unsure", "Unsure (Shift and its key)", () => toggle(position, "unsure"))],
    }),
  );
  const tags = cards.map(({ element }, position) =>
    element.appendChild(h("button.tag", { onclick: () => label(position) })),
  );
  const send = keyButton("button.primary.send", "", "Enter", () => answer(marked("odd")));
  const all = keyButton("button", "", "X", markAll);
  const refuse = () => answer([...new Set([...shown, ...marked("odd")])]);
  const name = labelField({
    title: "Name this group",
    placeholder: "Name this group (N)",
    labels: known,
    onpick: giveName,
  });

  /** A group that has a name joins another only if that is confirmed. */
  async function giveName(label, isNew) {
    const isOther =
      !isNew && label.length > 0 && question.group.length > 0 && !isSameLabel(label, question.group);
    if (isOther && !(await askToMerge(app, question.group, label))) return;
    host.name(
      (trusted().length ? trusted() : [0]).map((position) => items[position].id),
      label,
      isOther,
    );
  }

  /** Examples that are in no group have a label of null, and no field. */
  function showGroup() {
    const { group } = question;
    name.element.hidden = !group || !host.name;
    name.element.title = pathOf(group ?? []);
    name.show(group?.at(-1) ?? "");
  }

  const change = (changed, value, words) =>
    host.changeDraft(
      positions.map((at) => (changed.includes(at) ? value : draft()[at])),
      words,
    );

  function toggle(position, mark) {
    if (markAt(position) === "gone") return;
    const isOn = markAt(position) !== mark;
    lastMarked = position;
    change([position], isOn ? { mark } : null, `${isOn ? "Marked" : "Unmarked"} item ${keyAt(position)}`);
  }

  function markAll() {
    if (isAllMarked())
      change(
        others.filter((at) => markAt(at) === "odd"),
        null,
        "Cleared all",
      );
    else
      change(
        others.filter((at) => !markAt(at)),
        { mark: "odd" },
        "Marked all",
      );
  }

  /** The item that L labels: the one just marked, or else the first that has no label. */
  const nextToLabel = () =>
    [lastMarked, ...positions].find((at) => markAt(at) === "odd" && !draft()[at].label) ??
    [lastMarked, ...positions].find((at) => markAt(at) === "odd");

  function label(position = nextToLabel()) {
    if (position === undefined) return app.notify("Mark an item first, and then give it its label.");
    const onpick = (label) =>
      change([position], { mark: "odd", label }, `Labelled item ${keyAt(position)} ${quoted(pathOf(label))}`);
    askLabel(app, { item: items[position], labels: known, onpick });
  }

  function answer(odd) {
    const heading = host.name && (question.group ?? []);
    if (!name.holdsUp(app)) host.answer(odd, marked("unsure", "gone"), { labels: given(), heading });
  }

  function summary() {
    const count = marked("odd").length;
    if (trusted().length)
      return count
        ? `${count} out of place`
        : `${marked("unsure", "gone").length ? "the rest" : "all"} belong`;
    return shown.filter((at) => markAt(at) === "odd").length > 1 ? "not a group" : null;
  }

  function draw() {
    const short = shortener(known());
    cards.forEach(({ element, choose, caption }, position) => {
      const [mark, label] = [markAt(position), draft()[position]?.label];
      element.dataset.mark = mark ?? "";
      choose.ariaPressed = mark === "odd";
      write(caption, CAPTIONS[mark] ?? "");
      tags[position].hidden = mark !== "odd";
      tags[position].classList.toggle("given", Boolean(label));
      fill(
        tags[position],
        label ? labelText(short(label)) : "Label…",
        position === nextToLabel() && h("kbd", { "aria-hidden": "true" }, "L"),
      );
    });
    // With no example to belong with, the other items are not judged.
    element.classList.toggle("groundless", !trusted().length);
    write(send.firstChild, summary() ? `Send: ${summary()}` : "Skip: no example is left");
    write(all.firstChild, isAllMarked() ? "Clear all" : "Mark all");
  }

  /** Marks the item whose key this is, and returns its position. */
  function markByKey(event) {
    const key = digitOf(event) || keyOf(event).toUpperCase();
    const position = positions.find((at) => keyAt(at) === key);
    if (position !== undefined) toggle(position, event.shiftKey ? "unsure" : "odd");
    return position;
  }

  const keys = {
    enter: () => send.click(),
    x: markAll,
    n: name.focus,
    l: () => label(),
    ...(examples > 1 && { g: refuse }),
  };
  const inZoom = {
    buttons: (position) =>
      Object.entries({ odd: "Space", unsure: "Shift+Space" }).map(([mark, key]) =>
        Object.assign(
          keyButton("button", CAPTIONS[mark], key, () => toggle(position, mark)),
          { ariaPressed: markAt(position) === mark },
        ),
      ),
    keydown(event, position) {
      if (event.key !== " ") return markByKey(event);
      toggle(position, event.shiftKey ? "unsure" : "odd");
      return position;
    },
  };

  const elements = cards.map(({ element }) => element);
  const heading = h("header", {}, h("h2", {}, examples > 1 ? "Examples" : "Example"), name.element);
  const element = h(
    "div.board.check",
    { "data-examples": examples },
    h("section.examples", {}, heading, h("div.cards", {}, elements.slice(0, examples))),
    h("section.others.cards", { "aria-label": "Items to check" }, elements.slice(examples)),
  );
  draw();
  showGroup();
  return {
    title: "Which of these do not belong with the examples?",
    hint: withCriterion(app, HINT),
    buttons: [keys.g && keyButton("button", "Not a group", "G", refuse), all, send],
    earlierWords: earlier && `Sent ${quoted(summary())}`,
    keydown: (event) => markByKey(event) !== undefined || runKey(keys, event),
    goesOnWithoutItem: true,
    ...{ element, draw, inZoom, showGroup },
  };
}

function draftOf(items, earlier) {
  const [odd, labels] = [earlier.answer?.map((position) => earlier.items[position]), new Map(earlier.labels)];
  return items.map(({ id }) => {
    if (odd?.includes(id) || labels.has(id)) return { mark: "odd", label: labels.get(id) };
    return earlier.unsure.includes(id) ? { mark: "unsure" } : null;
  });
}
