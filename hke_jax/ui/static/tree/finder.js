// The search field and the filters.
import { h, write } from "../dom.js";
import { icon } from "../icons.js";
import { folded, number } from "../words.js";
import { isNameable } from "./store.js";

const TYPING_MS = 150;

const unnamed = (store) => store.tree.nodes.filter((node) => isNameable(node) && !store.nameOf(node));

/** `only` is what a filter lists of the items, under `title`. */
export const FILTERS = {
  unnamed: { label: "Unnamed groups", count: (store) => unnamed(store).length },
  unlabelled: {
    label: "No label",
    only: "unlabelled",
    title: "Items with no label of their own",
    count: ({ tree }) => tree.unlabelled,
  },
  doubtful: {
    label: "Doubtful",
    only: "doubtful",
    title: "Doubtful items",
    count: ({ tree }) => tree.doubtful,
  },
  unfit: {
    label: "Fit nothing",
    only: "unfit",
    title: "Items that fit nothing",
    count: ({ tree }) => tree.unfit,
  },
  changed: {
    label: "Changed",
    only: "changed",
    title: "Changed since your last visit",
    count: ({ changes }) => changes.items,
  },
  left_out: {
    label: "Left out",
    only: "left_out",
    title: "Left out",
    count: ({ tree }) => tree.left_out.length,
  },
};

/** `onchange` gets what has changed of `{ words, filter }`, and whether the person wants to see the items now. */
export function finder(app, store, onchange) {
  let filter = null;
  let wereUnnamed = new Set();
  let timer;

  const search = (opens) => (clearTimeout(timer), onchange({ words: input.value.trim() }, opens));
  const input = h("input", {
    type: "search",
    placeholder: `Search ${app.about.item_kind === "text" ? "texts" : "names"} and groups`,
    "aria-label": "Search",
    maxlength: 200,
    dir: "auto",
    oninput: () => (clearTimeout(timer), (timer = setTimeout(search, TYPING_MS, false))),
    onkeydown({ key, isComposing }) {
      if (isComposing || !["Enter", "Escape"].includes(key)) return;
      if (key === "Escape") input.value = "";
      search(key === "Enter");
      app.root.focus();
    },
  });
  const chips = Object.entries(FILTERS).map(([name, { label, title }]) =>
    h("button.chip", { title, onclick: () => choose(name) }, label, h("span.size")),
  );

  function choose(name) {
    wereUnnamed = new Set(unnamed(store).map(({ identity }) => identity));
    onchange({ filter: name === filter ? null : name }, name !== filter && name !== "unnamed");
  }

  function show(looking) {
    filter = looking.filter;
    Object.entries(FILTERS).forEach(([name, { count }], index) => {
      chips[index].ariaPressed = name === filter;
      chips[index].hidden = name === "left_out" && name !== filter && !count(store);
      write(chips[index].lastChild, number(count(store)));
    });
  }

  /** Which groups the outline keeps, or null for all. One that has just been named stays. */
  function keeps() {
    if (filter === "unnamed")
      return (node) => wereUnnamed.has(node.identity) || (isNameable(node) && !store.nameOf(node));
    if (filter === "changed") return ({ identity }) => store.changes.groups.has(identity);
    const typed = folded(input.value);
    const isFound = (node) => folded(store.nameOf(node) || store.suggestionFor(node)).includes(typed);
    return typed && store.tree.nodes.some(isFound) ? isFound : null;
  }

  const field = h("label.search", {}, icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/"));
  const element = h("div.finder", {}, field, h("div.chips", {}, chips));
  return {
    element,
    show,
    keeps,
    focus: () => (input.focus(), input.select()),
    clear: () => (input.value = ""),
  };
}
