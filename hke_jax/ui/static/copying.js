// A text to be taken elsewhere.
import { h, write } from "./dom.js";

const COPIED_MS = 1500;

export function copyField(label, value) {
  const field = h("input", { value, readonly: true, "aria-label": label, onfocus: () => field.select() });
  const button = h("button", { type: "button", onclick: copy }, "Copy");

  // `navigator.clipboard` is absent on plain HTTP, as on a team's own network.
  function copy() {
    field.select();
    if (!document.execCommand("copy")) return;
    write(button, "Copied");
    setTimeout(() => write(button, "Copy"), COPIED_MS);
  }

  return h("div.copy", {}, field, button);
}
