// Playing sound and video.
import { h } from "./dom.js";

const downloads = new WeakMap();
const playersIn = (element) => [...element.querySelectorAll("audio, video")];

/** It shows at once, and never waits for its file. */
export function player(app, item) {
  const element = h(app.about.item_kind, { controls: true, playsinline: true, preload: "metadata" });
  const download = new AbortController();
  downloads.set(element, download);
  element.addEventListener("play", () => {
    for (const other of playersIn(app.root)) if (other !== element) other.pause();
  });
  app.link.media(item, "card", download.signal).then(
    (src) => download.signal.aborted || (element.src = src),
    () => download.signal.aborted || element.replaceWith(h("p.text.broken", {}, `Cannot play ${item.name}`)),
  );
  return element;
}

/** A browser has six connections to a server, and an answer would wait for any that these hold. */
export function releaseClips(element) {
  for (const each of playersIn(element)) {
    downloads.get(each).abort();
    each.removeAttribute("src");
    each.load();
  }
}

export function playInTurn(element) {
  const players = playersIn(element);
  const play = (position) => players[position]?.play().catch(() => {}); // It was released, or cannot be played.
  players.forEach((each, position) => {
    each.currentTime = 0;
    each.onended = () => {
      each.onended = null;
      play(position + 1);
    };
  });
  play(0);
}
