// Modal dialogs.
import { h } from "./dom.js";
import { iconButton } from "./icons.js";

/** Opens one, which is gone once it closes. */
export function openDialog(root, kind, title, ...content) {
  const close = iconButton("close", "Close", () => dialog.close());
  const dialog = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => dialog.remove() },
    h("header", {}, h("h2", { dir: "auto" }, title), close),
    ...content,
  );
  root.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A box for a name, and a button for each that is `known`. `choose` gets the one that is given. */
export function nameForm({ text, label, action, value = "", required = true, known = [] }, choose) {
  const pattern = required && ".*\\S.*";
  const input = h("input", { value, required, pattern, maxlength: 200, autofocus: true, dir: "auto" });
  input.ariaLabel = input.placeholder = label;
  const onsubmit = (event) => (event.preventDefault(), choose(input.value.trim()));
  const buttons = known.map((name) => h("button", { onclick: () => choose(name) }, name));
  return [
    h("p.muted", {}, text),
    h("form", { onsubmit }, input, h("button.primary", {}, action)),
    known.length > 0 && h("div.known", {}, buttons),
  ];
}

/** Resolves to the name that is given in a `nameForm`; to null if the dialog is closed. */
export function askName(root, { title, ...form }) {
  return new Promise((resolve) => {
    const dialog = openDialog(root, "small", title, ...nameForm(form, (name) => (dialog.close(), resolve(name))));
    // Typing replaces a name that stands there.
    dialog.querySelector("input").select();
    dialog.addEventListener("close", () => resolve(null));
  });
}

/** Each choice is a label and a value, and the first is the likeliest. Resolves to null if the dialog is closed. */
export function askWhich(root, { title, text, choices }) {
  return new Promise((resolve) => {
    const buttons = choices.map(([label, value], index) =>
      h(
        index ? "button" : "button.primary",
        { autofocus: !index, onclick: () => (dialog.close(), resolve(value)) },
        label,
      ),
    );
    const dialog = openDialog(root, "small", title, h("p.muted", {}, text), h("div.known", {}, buttons));
    dialog.addEventListener("close", () => resolve(null));
  });
}
