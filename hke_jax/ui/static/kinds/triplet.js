// A screen of three items, which one key or tap answers.
import { h, keyButton } from "../dom.js";
import { digitOf, runKey } from "../keyboard.js";
import { card } from "../screens/card.js";

const HINTS = {
  triplet: "Pick the odd one out, or say that all three are of one kind, or that no two are.",
  odd_one_out: "Pick the odd one out. Each answer teaches how you would group these items.",
  anchored: "Pick the item that is nearer to the reference. Each answer teaches how you would group them.",
};

export function board(app, { kind, examples, earlier, left_out }, views, host) {
  // An answer marks what does not belong, so beside an anchor that is the item which was not picked.
  const turned = (position) => (examples ? 3 - position : position);
  const pick = (position) => host.answer([turned(position)]) && showPicked(position);
  const showPicked = (picked) =>
    cards.forEach(({ element }, position) => element.classList.toggle("chosen", position === picked));
  const cards = views.map((view, position) =>
    card({
      view,
      key: position + 1 - examples,
      label: position < examples ? "Reference" : "Choose",
      onpick: position < examples ? null : () => pick(position),
      onzoom: () => host.zoom(position),
      onleave: host.leaveOut && (() => host.leaveOut(position)),
    }),
  );
  const keys = kind === "triplet" ? { a: () => host.answer([]), d: () => host.answer([0, 1, 2]) } : {};

  function keydown(event) {
    const digit = digitOf(event);
    if (!(digit > 0 && digit + examples <= 3)) return runKey(keys, event);
    pick(digit - 1 + examples);
    return true;
  }

  const marked = earlier?.answer ?? [];
  const picked = marked.length === 1 ? turned(marked[0]) : null;
  showPicked(picked);
  for (const position of left_out) cards[position].element.dataset.mark = "gone";

  return {
    earlierWords:
      picked !== null ? `Picked item ${picked + 1 - examples}` : marked.length ? "No two alike" : "All alike",
    inZoom: {
      buttons: (position) =>
        position < examples ? [] : [keyButton("button.answer", "Choose", "Space", () => pick(position))],
      keydown(event, position) {
        const keys = { " ": () => position < examples || pick(position) };
        if (keydown(event) || runKey(keys, event)) return position;
      },
    },
    title: app.about.question,
    hint: HINTS[kind],
    element: h(
      "div.board.triplet",
      {},
      cards.map(({ element }) => element),
    ),
    buttons: keys.a
      ? [
          keyButton("button.answer", "All alike", "A", keys.a),
          keyButton("button.answer", "No two alike", "D", keys.d),
        ]
      : [],
    keydown,
  };
}
