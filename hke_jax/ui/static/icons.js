// The page's icons, as strokes on a grid of 24.
import { h } from "./dom.js";

const STROKES = {
  zoom: "M14 4h6v6M10 20H4v-6M20 4l-6.5 6.5M4 20l6.5-6.5",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM20 20l-4.8-4.8",
  similar: "M4 10c3-4 5 0 8-1.5S17 6 20 7M4 17c3-4 5 0 8-1.5s5-2.5 8-1.5",
  unsure: "M8.5 9a3.5 3.5 0 1 1 5.3 3c-1.1.7-1.8 1.3-1.8 2.7M12 18.4v.2",
  leave: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM6.5 6.5l11 11",
  rename: "M4 20l1-4.5L16 4.5 19.5 8l-11 11zM13.5 7l3.5 3.5",
  tick: "M6 12.5l4 4 8-9",
  close: "M6 6l12 12M18 6L6 18",
  next: "M9 6l6 6-6 6",
  previous: "M15 6l-6 6 6 6",
  more: "M5 11.2a.8.8 0 1 0 .01 0M12 11.2a.8.8 0 1 0 .01 0M19 11.2a.8.8 0 1 0 .01 0",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM5 20a7 5 0 0 1 14 0",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", STROKES[name]);
  svg.append(path);
  return svg;
}

export const iconButton = (name, label, onclick) =>
  h(`button.icon.${name}`, { type: "button", title: label, "aria-label": label, onclick }, icon(name));
