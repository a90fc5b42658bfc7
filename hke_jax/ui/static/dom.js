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

/** Leaves unchanged text alone, which a screen reader would otherwise read out again. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Like `fill`, but it never moves the child that has the focus, which would lose it. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next || child.matches(":focus-within")) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** A button that shows the key which does the same. */
export const keyButton = (selector, label, key, onclick) =>
  h(selector, { type: "button", onclick }, h("span", {}, label), h("kbd", { "aria-hidden": "true" }, key));

export const placeholder = (title, text) => h("div.placeholder", {}, h("h2", {}, title), h("p", {}, text));
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
