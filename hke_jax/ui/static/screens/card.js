// One item on a screen.
import { h } from "../dom.js";
import { iconButton } from "../icons.js";

/**
 * `view` is the item as `present` gives it. Without `onpick` the card cannot be chosen, nor left out without `onleave`.
 * `tools` are further buttons, before those that every card has.
 */
export function card({ view, key, label, onpick, onzoom, onleave, tools = [] }) {
  const onclick = (event) => {
    const isOnScrollbar = event.target === stage && event.offsetX >= stage.clientWidth;
    // A click on a clip belongs to its player, and the second of a double click to the first.
    if (!event.target.matches("audio, video") && !isOnScrollbar && event.detail < 2) onpick?.();
  };
  const stage = h("div.stage", { onclick }, view);
  const caption = h("span", {}, label);
  const choose = onpick
    ? h("button.choose", { onclick, "aria-label": `${label} ${key}` }, h("kbd", {}, key), caption)
    : h("span.choose", {}, caption);
  const buttons = [
    ...tools,
    iconButton("zoom", "Zoom (Z)", onzoom),
    onleave && iconButton("leave", "Leave this item out", (event) => event.detail > 1 || onleave()),
  ];
  const element = h(onpick ? "div.card" : "div.card.fixed", {}, stage, choose, h("div.tools", {}, buttons));
  return { element, choose, caption };
}
