// The items of a group, a filter or a search, fetched as they are scrolled to.
import { arrange, fill, h, write } from "../dom.js";
import { iconButton } from "../icons.js";
import { tile } from "../items.js";
import { chance, pathWords } from "../words.js";
import { zoom } from "../zoom.js";
import { itemSelection } from "./selection.js";

const PAGE = 60;
const AHEAD_PX = 600;

/** `host` has `onchange()`, for the total and the selection, `findLike(item)` and `goTo(node)`. */
export function itemShelf(app, store, host) {
  const [grid, empty] = [h("div.grid"), h("p.placeholder.muted")];
  const element = h("div.shelf", { onscroll }, h("div", {}, grid), empty);
  const selection = itemSelection(element, grid, showSelection);
  let members = new Map();
  let shown = { items: [], total: null };
  let wanted = {};
  let suggestions;
  let pruning = null;

  /** `key` tells one listing from another. The same one in a newer tree keeps its place. */
  function show(listing, key) {
    const { tree } = store;
    if (key === wanted.key && tree.version === wanted.tree.version) return showSuggestions();
    const count = key === shown.request?.key ? Math.max(shown.items.length, PAGE) : PAGE;
    if (key !== wanted.key) selection.set([]);
    wanted = { listing, key, tree };
    pruning = selection.items().length ? app.attempt(pruneSelection) : null;
    fetchItems(wanted, [], count);
  }

  /** An item that has left the list leaves the selection, also one that was never scrolled to. */
  async function pruneSelection() {
    const request = wanted;
    const listed = new Set(
      (await store.read("item_numbers", { listing: request.listing }, request.tree)).items,
    );
    if (request === wanted) selection.set(selection.items().filter((item) => listed.has(item)));
  }

  /** Resolves to the selected items, once they are known to be in the list on show. */
  async function selected() {
    for (let awaited; awaited !== pruning;) await (awaited = pruning);
    return selection.items();
  }

  /** They come after the tree. */
  function showSuggestions() {
    if (shown.request === wanted && suggestions !== store.suggestions) draw();
  }

  function onscroll() {
    fetchMore();
    host.onchange();
  }

  /** The items from the top of the list down to the last that is wholly in sight. */
  function seen() {
    if (shown.request !== wanted) return [];
    const { bottom } = element.getBoundingClientRect();
    const isAbove = (member) => member.element.getBoundingClientRect().bottom <= bottom;
    return element.clientHeight ? [...members.values()].filter(isAbove).map(({ item }) => item) : [];
  }

  /** None, unless every one of these has been fetched from the tree on show. */
  function nodesOf(items) {
    const homes = new Map(shown.request === wanted ? shown.items.map(({ id, node }) => [id, node]) : []);
    return items.every((item) => homes.has(item)) ? items.map((item) => homes.get(item)) : [];
  }

  function fetchMore() {
    const isNearEnd = element.scrollTop + element.clientHeight + AHEAD_PX > element.scrollHeight;
    const hasMore = shown.items.length < shown.total && element.ariaBusy === "false";
    if (isNearEnd && hasMore && element.clientHeight) fetchItems(wanted, shown.items, PAGE);
  }

  async function fetchItems(request, before, count) {
    const { listing, key, tree } = request;
    element.ariaBusy = "true";
    const reply = await app.attempt(() =>
      store.read("items", { listing, start: before.length, count }, tree),
    );
    await pruning;
    if (request !== wanted) return;
    if (key !== shown.request?.key) element.scrollTop = 0;
    shown = { request, items: [...before, ...(reply?.items ?? [])], total: reply?.total ?? before.length };
    draw();
    element.ariaBusy = "false";
    fetchMore();
  }

  function draw() {
    const { tree, listing } = shown.request;
    suggestions = store.suggestions;
    const keyOf = ({ id, digest }) => `${id}/${digest}`;
    members = new Map(shown.items.map((item) => [keyOf(item), members.get(keyOf(item)) ?? member(item)]));
    for (const item of shown.items) members.get(keyOf(item)).update(item, tree.nodes[item.node], listing);
    arrange(
      grid,
      [...members.values()].map((each) => each.element),
    );
    write(empty, shown.total ? "" : "No items.");
    showSelection();
  }

  function member(item) {
    const pick = h(
      "button.bare.pick",
      { onclick: (event) => selection.click(item.id, event) },
      tile(app, item),
    );
    const [note, place] = [h("span.note"), h("span.place")];
    const position = () => shown.items.findIndex(({ id }) => id === item.id);
    const tools = [
      iconButton("similar", "Find similar items", () => host.findLike(item)),
      iconButton("zoom", "Zoom", () => zoom(app, shown.items, position())),
    ];
    const element = h("div.member", { "data-item": item.id }, pick, place, note, h("div.tools", {}, tools));

    function update({ basis, confidence }, home, listing) {
      const isInferred = basis === "inferred";
      write(note, !isInferred ? basis : confidence === null ? "" : chance(confidence));
      note.title = isInferred ? "How sure the model is of its place" : "";
      note.dataset.basis = basis;
      const isElsewhere = home.id > 0 && !(listing.node && (home.id === listing.node || !store.nameOf(home)));
      const title = store.labelOf(home) || "Go to its group, which has no name yet";
      const names = store.pathOf(home).slice(home.above?.id === listing.node ? -1 : -2);
      const text = store.nameOf(home)
        ? pathWords(names)
        : h("em", {}, store.suggestionFor(home) || "its group");
      fill(
        place,
        isElsewhere && h("button.link", { dir: "auto", title, onclick: () => host.goTo(home) }, text),
      );
    }

    return { element, pick, update, item: item.id };
  }

  function showSelection() {
    for (const { pick, item } of members.values()) {
      if (pick.ariaPressed !== String(selection.has(item))) pick.ariaPressed = selection.has(item);
    }
    host.onchange();
  }

  /** Also those that have not been scrolled to. */
  async function selectAll() {
    const request = wanted;
    const { items } = await store.read("item_numbers", { listing: request.listing }, request.tree);
    if (request === wanted) selection.set(items);
  }

  new ResizeObserver(onscroll).observe(element);
  return {
    element,
    show,
    selection,
    selected,
    seen,
    nodesOf,
    selectAll,
    total: () => (shown.request?.key === wanted.key ? shown.total : null),
  };
}
