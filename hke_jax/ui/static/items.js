// Showing an item of any kind: on a card, as a tile, or zoomed.
import { fill, h, iconButton, openDialog } from "./dom.js";

export const isClip = (app) => ["audio", "video"].includes(app.about.item_kind);
export const isPicture = (app) => app.about.item_kind === "picture";

/** The item at the size "card" or "zoom". A picture is decoded by the time this resolves. */
export async function present(app, item, size) {
  if (!isPicture(app) && !isClip(app)) return h("p.text", { dir: "auto" }, item.text);
  try {
    const src = await app.link.media(item.id, size);
    if (isClip(app))
      return h(app.about.item_kind, { src, controls: true, playsinline: true, preload: "auto" });
    const picture = h("img", { src, alt: item.name, draggable: "false" });
    await picture.decode();
    return picture;
  } catch {
    return h("p.text.broken", {}, `Cannot show ${item.name}`);
  }
}

export function tile(app, item) {
  if (!isPicture(app))
    return h("span.tile.words", { title: item.name, dir: "auto" }, h("span", {}, item.text));
  const picture = h("img.tile", { alt: item.name, title: item.name, loading: "lazy" });
  app.link.media(item.id, "tile").then(
    (src) => (picture.src = src),
    () => {},
  );
  return picture;
}

export function strip(app, items) {
  const opener = (item, index) =>
    h("button.bare", { tabindex: index ? -1 : 0, onclick: () => zoom(app, items, index) }, tile(app, item));
  return h("div.strip", {}, items.map(opener));
}

/** One of the items, large; the arrow keys go through the others. */
export function zoom(app, items, start) {
  let index = start;
  const stage = h("div.stage", { onclick: () => stage.classList.toggle("magnified") });
  const caption = h("span.muted");
  const show = async (step) => {
    const shown = (index = (index + step + items.length) % items.length);
    const view = await present(app, items[shown], "zoom");
    if (shown !== index) return;
    fill(stage, view);
    fill(caption, `${shown + 1} of ${items.length}`);
    fill(dialog.querySelector("h2"), items[shown].name);
  };
  const steps = [
    iconButton("previous", "Previous", () => show(-1)),
    caption,
    iconButton("next", "Next", () => show(1)),
  ];
  const dialog = openDialog(app.root, "zoom", items[start].name, stage, h("footer", {}, steps));
  dialog.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft") show(-1);
    if (key === "ArrowRight") show(1);
  });
  show(0);
}
