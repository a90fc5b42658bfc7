// A screen of three items, which one key or tap answers.
import { h, keyButton } from "../dom.js";
import { digitOf, runKey } from "../keyboard.js";
import { card } from "../screens/card.js";

const HINTS = {
  triplet: "Pick the odd one out, or say that all three are of one kind, or that no two are.",
  odd_one_out: "Pick the odd one out. Each answer teaches how you would group these items.",
  anchored: "Pick the item that is nearer to the reference. Each answer teaches how you would group them.",
};

/** A board is `{ title, hint, element, buttons, keydown(event) }`. It acts through `host`. */
export function board(app, { kind, examples }, views, host) {
  // An answer marks what does not belong, so beside an anchor that is the item which was not picked.
  const pick = (position) =>
    host.answer([examples ? 3 - position : position]) && cards[position].element.classList.add("chosen");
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

  return {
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
