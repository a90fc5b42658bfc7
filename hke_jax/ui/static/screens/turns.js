// One change at a time, and no answer to a screen that was never seen.

// Whatever comes sooner than this is the second half of a double click.
const DOUBLE_MS = 500;
// Nobody reads twenty times as fast as usual, so a screen that is sent untouched by then was not read.
const MS_A_SECOND_OF_READING = 50;
const MOST_MS = 2500;

/** `element` is busy from a change until the screen after it takes an answer. */
export function takeTurns(app, element) {
  let queue = Promise.resolve();
  let waiting = 0;
  let [shownAt, marksFrom, answersFrom] = [0, 0, 0];
  let timer;

  function settle() {
    clearTimeout(timer);
    const left = answersFrom - performance.now();
    element.ariaBusy = waiting > 0 || left > 0;
    if (left > 0) timer = setTimeout(settle, left);
  }

  function hasCome(moment) {
    if (waiting) return false;
    if (performance.now() >= moment) return true;
    app.notify("Not counted: that came before there was time to look. Press again.");
    return false;
  }

  /** There is something new to read, which usually takes so many seconds. */
  function hold(reading) {
    answersFrom = performance.now() + Math.min(DOUBLE_MS + MS_A_SECOND_OF_READING * reading, MOST_MS);
    settle();
  }

  return {
    isWaiting: () => waiting > 0,
    mayMark: () => hasCome(marksFrom),
    mayAnswer: () => hasCome(answersFrom),
    secondsShown: () => Math.round(performance.now() - shownAt) / 1000,
    hold,

    /** `seconds` have been spent on this screen before, and then it has been read. */
    noteShown(reading, seconds) {
      [shownAt, marksFrom] = [performance.now() - 1000 * seconds, performance.now() + DOUBLE_MS];
      hold(seconds ? 0 : reading);
    },

    /** Whoever marks something has looked. */
    noteMarked() {
      answersFrom = marksFrom;
      settle();
    },

    /** Runs `change` after the earlier ones. */
    add(change) {
      waiting++;
      settle();
      queue = queue.then(() => app.attempt(change)).then(() => (waiting--, settle()));
    },
  };
}
