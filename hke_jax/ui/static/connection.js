// Calls that outlast the server, and the banner that says what has not reached it.
import { h, sleep, write } from "./dom.js";
import { plural } from "./words.js";

const RETRY_MS = 500;
const SLOW_MS = 3000;
const NOUNS = { reply: "answer", put_back: "answer", take_back: "undo", take_back_edits: "undo" };

/**
 * Any call may be sent twice without harm, so one that fails with `later` is sent until it succeeds.
 * `outbox` is the memory in which changes wait until the server has them.
 */
export function connect(link, outbox) {
  const banner = h("p.unsent", { role: "alert", hidden: true });
  const troubles = new Map();
  const unsent = new Set();
  let queue = Promise.resolve();
  let [sent, outages] = [0, 0];
  const refused = [];

  function showBanner() {
    const trouble = [...troubles.values()].at(-1);
    banner.hidden = !trouble;
    write(banner, trouble ? `${trouble} ${unsentWords([...unsent])}` : "");
  }

  /** With `slowMs`, a call that takes so long is reported too. */
  async function call(name, body, slowMs) {
    const id = Symbol(name);
    const report = (trouble) => (outages++, troubles.set(id, trouble), showBanner());
    const timer = slowMs && setTimeout(() => troubles.has(id) || report("Waiting for the server."), slowMs);
    try {
      for (;;) {
        try {
          return await link.call(name, body);
        } catch (error) {
          if (!error.later) throw error;
          report(error.message);
          await sleep(RETRY_MS);
        }
      }
    } finally {
      clearTimeout(timer);
      if (troubles.delete(id)) showBanner();
    }
  }

  function enqueue(key, change) {
    unsent.add(change);
    showBanner();
    const reply = queue
      .then(() => call(change.name, change.body, SLOW_MS))
      .catch((error) => {
        if (error.withdrawn && !error.saved) refused.push(change);
        throw error;
      })
      .finally(() => {
        outbox.remove(key);
        unsent.delete(change);
        showBanner();
      });
    queue = reply.catch(() => {});
    return reply;
  }

  return {
    banner,
    call,

    /** A change. Changes arrive in the order in which they were made. */
    send(name, body) {
      const key = [Date.now(), String(sent++).padStart(9, "0"), Math.random()].join(":");
      return enqueue(key, { name, body, isKept: outbox.set(key, { name, body }) });
    },

    /** Sends what an earlier page left unsent, and returns the replies to come. */
    resend: () =>
      outbox
        .keys()
        .sort()
        .map((key) => [key, outbox.get(key)])
        .filter(([, change]) => change)
        .map(([key, change]) => enqueue(key, { ...change, isKept: true })),

    /** Resolves once the server has every change so far. */
    settled: () => queue,
    isAway: () => troubles.size > 0,
    /** It rises whenever a call is held up. */
    outages: () => outages,
    /** Resolves to what became of the last changes on a link that is withdrawn. */
    lastWords: () =>
      queue.then(() =>
        refused.length
          ? `Too late to be saved: ${changeWords(refused)}. All the earlier answers are saved.`
          : "Every answer is saved.",
      ),
    wouldLose: () => [...unsent].some((change) => !change.isKept),
  };
}

function changeWords(changes) {
  const byNoun = Map.groupBy(changes, ({ name }) => NOUNS[name] ?? "edit");
  return [...byNoun].map(([noun, { length }]) => plural(length, noun)).join(" and ");
}

function unsentWords(changes) {
  if (!changes.length) return "Everything so far is saved.";
  const where = changes.every(({ isKept }) => isKept)
    ? "This browser keeps it, also through a reload, and sends it as soon as it can."
    : "Keep this tab open until it is sent.";
  return `Not sent yet: ${changeWords(changes)}. ${where}`;
}
