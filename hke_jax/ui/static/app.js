// The frame around the three views.
import { connect } from "./connection.js";
import { fill, h, sleep } from "./dom.js";
import { hearKeys, holdFocus } from "./keyboard.js";
import { memory } from "./memory.js";
import { notices } from "./notices.js";
import { peopleView } from "./people.js";
import { guestLabel, personButton } from "./person.js";
import { screensView } from "./screens/view.js";
import { treeView } from "./tree/view.js";
import { workStatus } from "./work.js";

const POLL_MS = 600;
// A view is `{ element, poll(), keydown?(event), close?() }`, and is made anew each time it is opened.
const VIEWS = { Questions: screensView, Tree: treeView, People: peopleView };

/**
 * `link` has `call(name, arguments)`, `file(name, arguments)` and `media(item, size, signal)`.
 * In a tab it also has its `base` address, and `enter(entrance)` for the open link.
 * `keys` is where key presses are heard: the document in a tab, and the widget's own element in a notebook.
 * Resolves to nothing if the server turns the page away.
 */
export async function mount(host, link, { keys, person, onperson }) {
  const placeholder = h("p.placeholder", {}, "Connecting…");
  const root = h("div.hke", { tabindex: -1 }, placeholder);
  host.append(root);
  const about = await reach(link, placeholder);
  if (!about) return;
  const prefix = `hke:${about.identity}:`;
  const server = connect(link, memory("localStorage", `${prefix}unsent:`));
  const [tab, browser] = [memory("sessionStorage", prefix), memory("localStorage", prefix)];
  const app = { root, link, server, about, tab, browser, ...notices(root), attempt, open, stop };
  if (about.withdrawn) return void Promise.allSettled(server.resend()).then(() => sayWithdrawn(root, about.withdrawn));
  const isPage = keys === document;
  let view, shown;
  let isRunning = true;

  const main = h("main");
  const names = about.guest ? [] : Object.keys(VIEWS);
  const tabs = names.map((name) => h("button.tab", { onclick: () => open(name) }, name));
  const who = about.guest ? guestLabel(app) : personButton(app, person, onperson, () => open("Questions"));
  app.follow = who.follow;
  const work = workStatus(link);
  const title = h("div.title", {}, h("strong", {}, about.title), work.element);
  const bar = h("header.bar", {}, title, h("nav", {}, tabs), who.element);
  fill(root, bar, server.banner, main);

  function open(name, ...options) {
    view?.close?.();
    for (const each of tabs) each.setAttribute("aria-current", each.textContent === name);
    if (isPage) tab.set("view", [name, ...options]);
    // Only answering takes a name.
    const isNameless = name === "Questions" && !app.person;
    [view, shown] = [isNameless ? who.nameView(() => open(name, ...options)) : VIEWS[name](app, ...options), name];
    fill(main, view.element);
  }

  async function attempt(action) {
    try {
      return await action();
    } catch (error) {
      if (!error.withdrawn) return void app.warn(error.message);
      stop();
      view = null;
      await sayWithdrawn(main, error.message);
    }
  }

  /** An answer that was given in time may still be on its way. */
  async function sayWithdrawn(place, words) {
    fill(place, h("p.placeholder", { role: "alert" }, `${words} ${await server.lastWords()}`));
  }

  function stop() {
    isRunning = false;
    view?.close?.();
  }

  async function keepPolling(poll) {
    while (isRunning) {
      await sleep(POLL_MS);
      // A widget that nobody is using leaves the kernel idle.
      if (isPage ? !document.hidden : root.matches(":focus-within, :hover")) await poll();
    }
  }

  async function pollView() {
    await attempt(() => view?.poll());
    // Questions hear of a rename with their news.
    if (shown !== "Questions") await attempt(who.catchUp);
  }

  async function reportResent(reply) {
    const { dropped } = await reply;
    if (dropped) throw new Error("Its screen had been answered meanwhile.");
  }

  hearKeys(root, keys, (event) => view?.keydown?.(event));
  holdFocus(root);
  addEventListener("beforeunload", (event) => server.wouldLose() && event.preventDefault());
  for (const reply of server.resend()) {
    reportResent(reply).catch(({ message, saved }) => saved || app.warn(`What was left unsent is not saved. ${message}`));
  }
  who.start().then(() => {
    open(...((isPage && tab.get("view")) || ["Questions"]));
    if (isPage && app.person) root.focus({ preventScroll: true });
    keepPolling(pollView);
    if (!about.guest) keepPolling(work.poll);
  });
  return app;
}

async function reach(link, placeholder) {
  for (;;) {
    try {
      const about = await link.call("about", {});
      if (!about.entrance) return about;
      await link.enter(about.entrance);
    } catch (error) {
      placeholder.textContent = error.message;
      if (!error.later) return null;
      await sleep(POLL_MS);
    }
  }
}
