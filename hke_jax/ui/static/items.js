// Showing an item of any kind: large, or as a tile.
import { player } from "./clips.js";
import { h } from "./dom.js";

const LONG_TEXT = 160;

export const isClip = (app) => ["audio", "video"].includes(app.about.item_kind);
export const isPicture = (app) => app.about.item_kind === "picture";

/** "picture", "video", "audio" or "text": what the styles lay an item out as. */
export const shapeOf = (app) => (isPicture(app) || isClip(app) ? app.about.item_kind : "text");

/** The item at the size "grid", "card" or "zoom". A picture is decoded by the time this resolves. */
export async function present(app, item, size) {
  if (isClip(app)) return player(app, item);
  if (!isPicture(app))
    return h(item.text.length > LONG_TEXT ? "p.text.long" : "p.text", { dir: "auto" }, item.text);
  try {
    const picture = h("img", { src: await app.link.media(item, size), alt: item.name, draggable: "false" });
    await picture.decode();
    return picture;
  } catch {
    return h("p.text.broken", {}, `Cannot show ${item.name}`);
  }
}

export function tile(app, item) {
  if (!isPicture(app)) return h("span.tile.words", { dir: "auto" }, h("span", {}, item.text));
  const picture = h("img.tile", { alt: "", title: item.name, loading: "lazy", draggable: "false" });
  // With a name and no address yet, it would look broken.
  app.link.media(item, "tile").then(
    (src) => Object.assign(picture, { src, alt: item.name }),
    () => (picture.alt = item.name),
  );
  return picture;
}
