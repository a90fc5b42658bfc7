// Building elements. Strings only ever become text nodes, never markup.

/** `h("button.primary", { onclick }, "Save")`. Children that are null, undefined or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

const ICONS = {
  zoom: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM20 20l-4.8-4.8M8 10.5h5M10.5 8v5",
  leave: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM6.5 6.5l11 11",
  close: "M6 6l12 12M18 6L6 18",
  next: "M9 6l6 6-6 6",
  previous: "M15 6l-6 6 6 6",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM5 20a7 5 0 0 1 14 0",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const iconButton = (name, label, onclick) =>
  h("button.icon", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

/** Opens a modal dialog, which is gone once it closes. */
export function openDialog(root, kind, title, ...content) {
  const dialog = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => dialog.remove() },
    h(
      "header",
      {},
      h("h2", {}, title),
      iconButton("close", "Close", () => dialog.close()),
    ),
    ...content,
  );
  root.append(dialog);
  dialog.showModal();
  return dialog;
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const placeholder = (title, text) => h("div.placeholder", {}, h("h2", {}, title), h("p", {}, text));
