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
  for (const type of ["play", "pause"]) {
    element.addEventListener(type, () => element.classList.toggle("playing", !element.paused));
  }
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

/** Plays the clips that are in `element`, one or all in turn. It calls `onchange(whether any is playing)`. */
export function clipPlayer(element, onchange) {
  let last = null;
  let isInTurn = false;
  const playing = () => playersIn(element).find((each) => !each.paused);
  const beside = (step) => playersIn(element)[playersIn(element).indexOf(last) + step];

  function play(clip) {
    if (!clip) return;
    (last = clip).currentTime = 0;
    clip.scrollIntoView({ block: "nearest" });
    clip.play().catch(() => {}); // It was released, or cannot be played.
  }

  function onevent({ type, target }) {
    if (type === "play") last = target;
    if (type === "ended" && isInTurn) play(beside(1));
    // A clip that ends is paused first.
    if (!playing() && !(type === "pause" && target.ended)) isInTurn = false;
    onchange(Boolean(playing()) || isInTurn);
  }

  for (const type of ["play", "pause", "ended", "emptied"]) element.addEventListener(type, onevent, true);
  const playOrStop = (clip) => (clip?.paused ? play(clip) : clip?.pause());
  return {
    play: playOrStop,
    keys: {
      arrowright: () => play(beside(1)),
      arrowleft: () => play(beside(-1) ?? beside(0)),
      ".": () => playOrStop(beside(0) ?? beside(1)),
    },
    playAllOrStop() {
      if ((isInTurn = !playing())) play(playersIn(element)[0]);
      else playing().pause();
    },
  };
}
