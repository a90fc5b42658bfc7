// Typing a label, with completion over those that the study has.
import { openDialog } from "../dialogs.js";
import { fill, h, write } from "../dom.js";
import { isPicture, tile } from "../items.js";
import { quoted } from "../words.js";
import { complete, pathOf } from "./completion.js";

const MOST_SHOWN = 300;

/** A label's last name stands out from the path to it. */
export const labelText = (label) =>
  h(
    "span.label",
    { dir: "auto" },
    label.length > 1 && h("span.muted", {}, `${pathOf(label.slice(0, -1))} > `),
    label.at(-1),
  );

/**
 * `labels()` are those to complete over. `onpick(label, isNew)` gets an empty label if the field's name is deleted,
 * and may refuse by returning false.
 * Enter and Escape leave the field, so that the next Enter sends the screen.
 */
export function labelField({ title, placeholder, labels, onpick, onleave }) {
  let [name, options, active, hasWarned] = ["", [], -1, false];
  const id = `hke-options-${Math.random()}`;
  const input = h("input", {
    ...{
      placeholder,
      maxlength: 200,
      dir: "auto",
      autocomplete: "off",
      autocapitalize: "off",
      enterkeyhint: "done",
    },
    ...{ role: "combobox", "aria-label": title, "aria-controls": id, "aria-autocomplete": "list" },
    ...{ oninput: search, onfocus: search, onblur: showOpen, onkeydown },
  });
  const warning = h("p.near", { role: "status" });
  const list = h("div.options", {
    id,
    role: "listbox",
    tabindex: -1,
    onmousedown: (event) => event.preventDefault(),
  });
  const element = h("div.field", {}, input, h("div.completions", {}, warning, list));
  const isUnfinished = () => input.value !== name;

  function showOpen() {
    input.ariaExpanded = element.classList.toggle("open", input.matches(":focus") || isUnfinished());
  }

  function search() {
    const found = complete(labels(), isUnfinished() ? input.value : "");
    options = found.options.filter((each, index) => index < MOST_SHOWN || each.isNew);
    fill(list, options.map(row));
    write(warning, "");
    hasWarned = false;
    highlight(found.first);
    showOpen();
  }

  function row({ label, isNew, isTyped, like }, index) {
    const needsShift = isTyped && index > 0 && !options[index - 1].isTyped;
    return h(
      "div.option",
      { id: `${id}-${index}`, role: "option", onclick: () => pick({ label, isNew }) },
      isNew && h("small.new", {}, "New"),
      labelText(label),
      needsShift && h("kbd", { "aria-hidden": "true" }, "Shift+Enter"),
      like && h("small.like", { dir: "auto" }, `much like ${quoted(pathOf(like))}`),
    );
  }

  function highlight(index) {
    active = Math.min(index, options.length - 1);
    [...list.children].forEach((each, at) => (each.ariaSelected = at === active));
    input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function leave() {
    input.value = name;
    (onleave ?? (() => input.closest(".hke").focus({ preventScroll: true })))();
    showOpen();
  }

  function pick({ label, isNew }) {
    if (onpick(label, isNew) !== false) leave();
  }

  function enter(wantsNew) {
    const typed = options.find(({ isTyped }) => isTyped);
    if (typed?.like && !hasWarned && (wantsNew || active < 0)) {
      hasWarned = true;
      write(
        warning,
        `There is ${quoted(pathOf(typed.like))} already. Enter takes it; Shift+Enter makes a new label.`,
      );
      return highlight(
        Math.max(
          options.findIndex(({ label }) => typed.like.every((each, at) => each === label[at])),
          0,
        ),
      );
    }
    const option = (wantsNew && typed) || options[active];
    if (option) pick(option);
    else if (name && !input.value.trim()) pick({ label: [] });
    else leave();
  }

  function onkeydown(event) {
    const keys = {
      ArrowDown: () => highlight(active + 1),
      ArrowUp: () => highlight(Math.max(active - 1, 0)),
      Enter: () => enter(event.shiftKey),
      Escape: leave,
      Tab: options[active] && !event.shiftKey && input.value !== pathOf(options[active].label) && fillIn,
    };
    if (event.isComposing || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }

  function fillIn() {
    input.value = pathOf(options[active].label);
    search();
  }

  return {
    element,
    focus: () => (input.focus(), isUnfinished() || input.select()),
    show: (given) => (input.value = name = given),

    /** A screen is not sent while a label is half typed. */
    holdsUp(app) {
      if (!isUnfinished()) return false;
      input.focus();
      app.notify("Pick the label that you typed, or clear it.");
      return true;
    },
  };
}

/** The same in a dialog, for one item. */
export function askLabel(app, { item, labels, onpick }) {
  const placeholder = "Type a label";
  const field = labelField({
    title: placeholder,
    placeholder,
    labels,
    onpick,
    onleave: () => dialog.close(),
  });
  const dialog = openDialog(
    app.root,
    "labelling",
    item.text || item.name,
    isPicture(app) && tile(app, item),
    field.element,
  );
  field.focus();
}
