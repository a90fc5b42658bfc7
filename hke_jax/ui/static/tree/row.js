// One group in the outline: its name, its size and a few of its items.
import { fill, h, write } from "../dom.js";
import { iconButton } from "../icons.js";
import { isPicture, tile } from "../items.js";
import { number } from "../words.js";

const DEEPEST_INDENT = 10;
const PICTURES = 4;

/** `host` has `name(node, name)`, `nest(node)`, `choose(node, opens)`, `toggle(node)`, `step(node, by)` and `nextUnnamed(node)`. */
export function groupRow(app, store, host) {
  let node;
  let isTyped = false;
  let shownExamples;

  const toggle = iconButton("next", "Show or hide the groups inside", () => host.toggle(node));
  const input = h("input", {
    maxlength: 200,
    dir: "auto",
    autocomplete: "off",
    oninput: () => (isTyped = true),
    onfocus: () => host.choose(node, false),
    // When the whole window loses the focus, the name is not finished.
    onblur: () => document.activeElement === input || save(),
    onkeydown,
  });
  const accept = h("kbd", { title: "Enter takes the suggested name" }, "Enter");
  const offer = h("button.accept", { tabindex: -1, onclick: () => (takeSuggestion(), save()) }, "Accept");
  const nest = h("button.accept.parent", { dir: "auto", onclick: () => host.nest(node) });
  const [size, sample] = [h("span.size"), h("span.sample", { dir: "auto" })];
  const onclick = ({ target }) => target.closest("input, button") || host.choose(node, true);
  const element = h(
    "div.node",
    { role: "treeitem", onclick },
    toggle,
    h("label", {}, input, accept, offer, nest),
    size,
    sample,
  );
  toggle.tabIndex = -1;
  nest.title = "A language model proposes this parent. Nothing moves until you accept it.";

  function save() {
    const name = input.value.trim();
    if (isTyped && name !== store.nameOf(node)) host.name(node, name);
    isTyped = false;
  }

  function takeSuggestion() {
    if (input.value || store.nameOf(node)) return;
    input.value = store.suggestionFor(node);
    isTyped = true;
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "Enter") {
      // Neither a held key nor one that comes before the suggestions may name what nobody has looked at.
      if (event.repeat || (!input.value && !isTyped && !store.suggestions && !node.offered)) return;
      takeSuggestion();
      save();
      host.nextUnnamed(node);
    } else if (event.key === "ArrowRight") {
      takeSuggestion();
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      host.step(node, event.key === "ArrowDown" ? 1 : -1);
    } else if (event.key === "Escape") {
      [input.value, isTyped] = [store.nameOf(node), false];
      app.root.focus();
    }
  }

  function update(entry) {
    node = entry.node;
    const [name, suggestion] = [store.nameOf(node), store.suggestionFor(node)];
    if (!isTyped && input.value !== name) input.value = name;
    input.ariaLabel = node.id ? "Name this group" : "A name for all items";
    input.placeholder = suggestion || (node.id ? "Name this group" : "All items");
    accept.hidden = !suggestion;
    offer.hidden = !store.offerFor(node);
    offer.title = `This name from ${node.offered ? "your taxonomy" : "a language model"} is a guess until you accept it.`;
    nest.hidden = !store.parentOfferFor(node);
    write(nest, `in ${store.parentOfferFor(node)}?`);
    write(size, number(node.size));
    toggle.disabled = !node.children.length || !node.id || entry.isFiltered;
    toggle.ariaExpanded = entry.isOpen;
    element.style.setProperty("--depth", Math.min(entry.depth, DEEPEST_INDENT));
    element.dataset.node = node.id;
    element.ariaLevel = entry.depth + 1;
    element.ariaSelected = entry.isChosen;
    element.classList.toggle("suggested", (node.suggested || node.tentative) && !name);
    element.classList.toggle("proposed", Boolean(suggestion));
  }

  /** The earlier examples stay until these have come. */
  async function showExamples(promise) {
    if (shownExamples === promise) return;
    const items = await (shownExamples = promise);
    if (shownExamples === promise) fill(sample, sampleOf(app, items));
  }

  return {
    element,
    update,
    showExamples,
    save,
    node: () => node,
    focus: () => (input.focus({ preventScroll: true }), input.select()),
  };
}

export const sampleOf = (app, items) =>
  isPicture(app)
    ? items.slice(0, PICTURES).map((item) => tile(app, item))
    : items.map(({ text }) => text.slice(0, 200)).join("  ·  ");
