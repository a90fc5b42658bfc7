// One change at a time, and no answer to a screen that was never seen.

// Nobody takes in a screen this quickly, so whatever comes sooner is the second half of a double tap.
const UNSEEN_MS = 300;

/** `element` is busy from a change until the screen after it can have been seen. */
export function takeTurns(app, element) {
  let queue = Promise.resolve();
  let waiting = 0;
  let shownAt = 0;
  let timer;

  function settle() {
    const unseen = shownAt + UNSEEN_MS - performance.now();
    if (unseen > 0) timer = setTimeout(settle, unseen);
    else element.ariaBusy = "false";
  }

  return {
    isReady: () => element.ariaBusy === "false",
    secondsShown: () => Math.round(performance.now() - shownAt) / 1000,
    noteShown: () => (shownAt = performance.now()),

    /** Runs `change` after the earlier ones. */
    add(change) {
      clearTimeout(timer);
      waiting++;
      element.ariaBusy = "true";
      queue = queue.then(() => app.attempt(change)).then(() => --waiting || settle());
    },
  };
}
