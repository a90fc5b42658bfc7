// One item at a time, as large as the window allows.
import { releaseClips } from "./clips.js";
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { iconButton } from "./icons.js";
import { isPicture, present, shapeOf, tile } from "./items.js";

/**
 * The arrow keys go through the others. Returns the dialog.
 * With `answering`, items can be marked here: it has `buttons(index)` for the item on show, and
 * `keydown(event, index)`, which gives the index to show next if it has a use for the key.
 */
export function zoom(app, items, start, answering) {
  let index = start;
  let stage = h("div.stage");
  const caption = h("span.muted");
  const steps = [
    iconButton("previous", "Previous", () => show(-1)),
    caption,
    iconButton("next", "Next", () => show(1)),
  ];
  const marks = h("div.marks", { hidden: !answering, onclick: () => (drawMarks(), stage.focus()) });
  const drawMarks = () => answering && fill(marks, answering.buttons(index));
  const dialog = openDialog(app.root, "zoomed", items[start].name, stage, h("footer", {}, steps, marks));
  dialog.dataset.shape = shapeOf(app);

  async function show(step) {
    const shown = (index = (index + step + items.length) % items.length);
    drawMarks();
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
  dialog.addEventListener("keydown", (event) => {
    if (event.key === "ArrowLeft") return show(-1);
    if (event.key === "ArrowRight") return show(1);
    const pressesButton = [" ", "Enter"].includes(event.key) && event.target.matches("button");
    if (pressesButton || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const next = answering?.keydown(event, index);
    if (next === undefined) return;
    // The dialog may have closed, and the page must not hear the key again.
    event.preventDefault();
    event.stopPropagation();
    if (next === index) drawMarks();
    else show(next - index);
  });
  show(0);
  return dialog;
}

/** A line of tiles, each of which zooms. */
export function strip(app, items) {
  const opener = (item, index) =>
    h("button.bare", { tabindex: index ? -1 : 0, onclick: () => zoom(app, items, index) }, tile(app, item));
  return h("div.strip", {}, items.map(opener));
}
