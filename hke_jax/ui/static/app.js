// The frame around the three views: tabs, the person's name, notices and keys.
import { fill, h, icon, openDialog, sleep } from "./dom.js";
import { peopleView } from "./people.js";
import { questionView } from "./questions.js";
import { treeView } from "./tree.js";

const POLL_MS = 600;
const NOTICE_MS = 8000;
const ANONYMOUS = "anonymous";

/**
 * `link` has `call(name, arguments)` and `media(item, size)`; `keys` is where key presses are heard.
 * A view is `{ element, poll(), keydown?(event) }`, and is made anew each time it is opened.
 */
export async function mount(host, link, { keys, person }) {
  const main = h("main");
  const notices = h("div.notices", { role: "status" });
  const root = h("div.hke", { tabindex: -1 }, h("p.placeholder", {}, "Connecting…"));
  host.append(root);
  const about = await link.call("about", {});
  const memory = nameMemory(`hke:${about.identity}`);
  const app = { root, link, about, person: person || memory.recall(), notify, attempt, open, stop };
  let view;
  let running = true;

  const views = { Questions: questionView, Tree: treeView, People: peopleView };
  const tabs = Object.keys(views).map((name) => h("button.tab", { onclick: () => open(name) }, name));
  const nameButton = h("button.person", { title: "Change who is answering", onclick: askName });
  const offline = h(
    "p.offline-notice",
    { role: "alert" },
    "The server is away. Your answers are saved; waiting for it…",
  );
  fill(
    root,
    h("header.bar", {}, h("strong", {}, about.title), h("nav", {}, tabs), nameButton),
    offline,
    main,
    notices,
  );

  function open(name, ...options) {
    for (const tab of tabs) tab.setAttribute("aria-current", tab.textContent === name);
    view = views[name](app, ...options);
    fill(main, view.element);
    if (document.activeElement === document.body) root.focus({ preventScroll: true });
  }

  /** A passing notice, with an offer to take the action back if `undo` is given. */
  function notify(text, undo) {
    const button = undo && h("button", { onclick: () => (notice.remove(), attempt(undo)) }, "Undo");
    const notice = h("div.notice", {}, h("span", {}, text), button);
    // Whatever is outside a modal dialog cannot be reached.
    ([...root.querySelectorAll("dialog[open]")].at(-1) ?? root).append(fill(notices, notice));
    setTimeout(() => notice.remove(), NOTICE_MS);
  }

  async function attempt(action) {
    try {
      return await action();
    } catch (error) {
      notify(error.message);
    }
  }

  function answerAs(name) {
    app.person = name;
    fill(nameButton, icon("person"), h("span", {}, name === ANONYMOUS ? "Your name" : name));
    open("Questions");
  }

  function askName() {
    const value = app.person === ANONYMOUS ? "" : app.person;
    const input = h("input", {
      value,
      required: true,
      pattern: ".*\\S.*",
      maxlength: 200,
      autofocus: true,
      "aria-label": "Your name",
    });
    const choose = (name) => {
      memory.keep(name);
      dialog.close();
      answerAs(name);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      choose(input.value.trim());
    };
    const known = about.people.map((name) =>
      h("button", { type: "button", onclick: () => choose(name) }, name),
    );
    const dialog = openDialog(
      root,
      "small",
      "Who is answering?",
      h(
        "p.muted",
        {},
        "Your answers are kept under this name. Give the same one to go on where you stopped.",
      ),
      h("form", { onsubmit }, input, h("button.primary", {}, "Start")),
      known.length > 0 && h("div.known", {}, known),
    );
    dialog.addEventListener("close", () => app.person || askName());
  }

  function stop() {
    running = false;
  }

  keys.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input, select");
    if (event.repeat && !isTyping && ["Enter", " "].includes(event.key)) event.preventDefault();
    if (keys !== document) event.stopPropagation(); // A notebook has its own uses for these keys.
    const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (isPlain && !isTyping && !root.querySelector("dialog[open]")) view?.keydown?.(event);
  });

  const hasCompany = about.needs_name || about.people.some((name) => name !== ANONYMOUS);
  if (app.person || !hasCompany) answerAs(app.person || ANONYMOUS);
  else askName();

  (async () => {
    while (running) {
      await sleep(POLL_MS);
      // A widget that nobody is using leaves the kernel idle.
      const isWatched = keys === document ? !document.hidden : root.matches(":focus-within, :hover");
      if (isWatched) await attempt(() => view?.poll());
    }
  })();
  return app;
}

/** A tab keeps its own name through a reload, and a new tab starts from the last one given. */
function nameMemory(key) {
  const stores = [];
  try {
    stores.push(sessionStorage, localStorage);
  } catch {
    // A sandboxed frame has no storage, and the name is asked again.
  }
  return {
    recall() {
      const name = stores.map((store) => store.getItem(key)).find(Boolean);
      if (name) stores[0].setItem(key, name);
      return name;
    },
    keep: (name) => stores.forEach((store) => store.setItem(key, name)),
  };
}
