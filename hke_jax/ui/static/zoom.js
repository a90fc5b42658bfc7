// One item at a time, as large as the window allows.
import { releaseClips } from "./clips.js";
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { iconButton } from "./icons.js";
import { isPicture, present, shapeOf, tile } from "./items.js";

/** The arrow keys go through the others. */
export function zoom(app, items, start) {
  let index = start;
  let stage = h("div.stage");
  const caption = h("span.muted");
  const steps = [
    iconButton("previous", "Previous", () => show(-1)),
    caption,
    iconButton("next", "Next", () => show(1)),
  ];
  const dialog = openDialog(app.root, "zoomed", items[start].name, stage, h("footer", {}, steps));
  dialog.dataset.shape = shapeOf(app);

  async function show(step) {
    const shown = (index = (index + step + items.length) % items.length);
    const view = await present(app, items[shown], "zoom");
    if (shown !== index || !dialog.open) return releaseClips(h("div", {}, view));
    releaseClips(stage);
    // A new stage is neither scrolled nor magnified.
    const fresh = h("div.stage", { tabindex: -1, onclick: isPicture(app) ? magnify : () => {} }, view);
    stage.replaceWith(fresh);
    (stage = fresh).focus();
    fill(caption, `${shown + 1} of ${items.length}`);
    fill(dialog.querySelector("h2"), items[shown].name);
  }

  /** Around the point that was clicked. */
  function magnify({ clientX, clientY }) {
    const { left, top, width, height } = stage.getBoundingClientRect();
    stage.classList.toggle("magnified");
    stage.scrollLeft = ((clientX - left) / width) * (stage.scrollWidth - width);
    stage.scrollTop = ((clientY - top) / height) * (stage.scrollHeight - height);
  }

  dialog.addEventListener("close", () => releaseClips(stage));
  dialog.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft") show(-1);
    if (key === "ArrowRight") show(1);
  });
  show(0);
}

/** A line of tiles, each of which zooms. */
export function strip(app, items) {
  const opener = (item, index) =>
    h("button.bare", { tabindex: index ? -1 : 0, onclick: () => zoom(app, items, index) }, tile(app, item));
  return h("div.strip", {}, items.map(opener));
}
