// Short messages at the foot of the page.
import { h } from "./dom.js";
import { iconButton } from "./icons.js";

const PASSING_MS = 6000;

export function notices(root) {
  const element = h("div.notices", { role: "status" });

  /** `offer` is a label and what its button does. */
  function add(selector, text, offer) {
    const button = offer && h("button", { onclick: () => (notice.remove(), offer[1]()) }, offer[0]);
    const notice = h(selector, {}, h("span", { dir: "auto" }, text), button);
    for (const other of [...element.children]) {
      if (other.matches(".passing") || other.firstChild.textContent === text) other.remove();
    }
    element.append(notice);
    // Whatever is outside a modal dialog cannot be reached.
    const dialog = [...root.querySelectorAll("dialog[open]")].at(-1);
    dialog?.addEventListener("close", () => root.append(element), { once: true });
    (dialog ?? root).append(element);
    return notice;
  }

  return {
    /** What was done. It goes by itself. */
    notify(text, offer) {
      const notice = add("div.notice.passing", text, offer);
      setTimeout(() => notice.remove(), PASSING_MS);
    },

    clearNotices: () => element.querySelector(".passing")?.remove(),

    /** What was not done. It stays until it is closed. */
    warn(text, offer) {
      const notice = add("div.notice.warning", text, offer);
      notice.append(iconButton("close", "Dismiss", () => notice.remove()));
    },
  };
}
