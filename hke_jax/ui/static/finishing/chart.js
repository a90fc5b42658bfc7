// The estimated accuracy over the minutes spent, and a dashed line to where ten more would take it.
import { h } from "../dom.js";

const MINUTES_AHEAD = 10;

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** `curve` has pairs of minutes and percent. Answers that were not timed give no chart. */
export function accuracyChart({ curve, gain }) {
  if (curve.length < 2) return null;
  const [minutes, accuracy] = curve.at(-1);
  const ahead = gain === null ? [] : [[minutes + MINUTES_AHEAD, Math.min(accuracy + gain, 100)]];
  const end = [...curve, ...ahead].at(-1)[0];
  const floor = Math.min(10 * Math.floor(Math.min(...curve.map(([, percent]) => percent)) / 10), 90);
  const placed = (points) =>
    points.map(([x, y]) => `${(100 * x) / end},${(100 * (100 - y)) / (100 - floor)}`);
  const line = (kind, points) => shape("polyline", { class: kind, points: placed(points).join(" ") });

  const svg = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
  svg.append(
    line("area", [[curve[0][0], floor], ...curve, [minutes, floor]]),
    line("ahead", [curve.at(-1), ...ahead]),
    line("past", curve),
    line("now", [curve.at(-1), curve.at(-1)]),
  );
  const point = ([x, y]) => `${Math.round(y)}% after ${Math.round(x)} min`;
  const words = `Estimated accuracy: ${point(curve[0])}, ${point(curve.at(-1))}`;
  const ticks = (axis, ...texts) => h(`span.${axis}`, {}, ...texts.map((text) => h("span", {}, text)));
  return h(
    "span.chart",
    { role: "img", "aria-label": words, title: words },
    ticks("percents", "100%", `${floor}%`),
    svg,
    ticks("times", "0", `${Math.round(end)} min`),
  );
}
