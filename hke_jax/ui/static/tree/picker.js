// Choosing a group by typing its name, or the place for a new one.
import { openDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { folded, number, pathWords } from "../words.js";
import { sampleOf } from "./row.js";
import { isOffered, lineage } from "./store.js";

const PAGE = 20;
const AHEAD_PX = 300;

/**
 * Resolves to `{ node }`, to the `{ path }` of a new group if `mayCreate`, or to null.
 * It offers the nodes that it `allows` of the tree of `near`: before anything is typed, the nearest first.
 * With `prefersNew`, a new group comes before any but one of the very name.
 */
export function pickGroup(app, store, { title, near, allows = () => true, mayCreate, prefersNew }) {
  const candidates = nearestFirst(near).filter(allows);
  const placeholder = mayCreate ? "Type a name, or a path such as fruit > apples" : "Type a group’s name";
  const input = h("input", { placeholder, "aria-label": "Group", role: "combobox", autocomplete: "off" });
  Object.assign(input, { autofocus: true, maxLength: 1000, dir: "auto", ariaExpanded: true });
  const list = h("div.scroll", { role: "listbox" });
  const dialog = openDialog(app.root, "picker", title, input, list);
  let choices = [];
  let rows = [];
  let active = 0;

  return new Promise((resolve) => {
    const choose = (choice) => (dialog.close(), resolve(choice));
    const option = (choice, ...content) =>
      h("div.option", { role: "option", onclick: () => choose(choice) }, content);

    function groupOption({ node }, examples) {
      const sample = h("span.sample", { dir: "auto" });
      examples.then((items) => fill(sample, sampleOf(app, items)));
      const [name, above] = [store.nameOf(node), node.above ? store.labelOf(node.above) : ""];
      const label = h(name ? "strong" : "em", {}, name || store.suggestionFor(node) || store.titleOf(node));
      const path = h("span.path", { dir: "auto" }, label, above && h("span.muted", {}, ` in ${above}`));
      return option({ node }, path, h("span.size", {}, number(node.size)), sample);
    }

    function newOption({ path }) {
      const place = path.length > 1 ? `inside ${pathWords(path.slice(0, -1))}` : "at the top of the tree";
      const name = h("span.path", { dir: "auto" }, "New group ", h("strong", {}, pathWords(path)));
      return option({ path }, name, h("span.sample", { dir: "auto" }, `It goes ${place}.`));
    }

    /** There may be thousands, so rows are made as they are scrolled to. */
    function showMore() {
      const next = choices.slice(rows.length, rows.length + PAGE);
      const examples = store.examplesOf(next.map(({ node }) => node).filter(Boolean));
      const made = next.map((choice) =>
        choice.node ? groupOption(choice, examples.shift()) : newOption(choice),
      );
      rows.push(...made);
      list.append(...made);
    }

    function search() {
      const names = namesIn(input.value);
      const found = prefersNew && !names.length ? [] : matching(store, candidates, names);
      const fresh = mayCreate && names.length ? newPlaces(store, near, names).map((path) => ({ path })) : [];
      const first = found.filter(({ rank }) => rank <= (prefersNew ? EXACT : HOLDS)).slice(0, PAGE / 4);
      choices = [...first, ...fresh, ...found.slice(first.length)];
      [rows, list.scrollTop] = [[], 0];
      const none = names.length ? "There is no such group." : "Its place in the tree shows as you type.";
      fill(list, !choices.length && h("p.placeholder.muted", {}, none));
      showMore();
      highlight(0);
    }

    function highlight(index) {
      active = Math.min(Math.max(index, 0), choices.length - 1);
      if (active >= rows.length) showMore();
      rows.forEach((row, each) => (row.ariaSelected = each === active));
      rows[active]?.scrollIntoView({ block: "nearest" });
    }

    list.addEventListener("scroll", () => {
      if (list.scrollTop + list.clientHeight + AHEAD_PX > list.scrollHeight) showMore();
    });
    input.addEventListener("input", search);
    input.addEventListener("keydown", (event) => {
      if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
      event.preventDefault();
      if (event.key !== "Enter") highlight(active + (event.key === "ArrowDown" ? 1 : -1));
      else if (choices[active]) choose(choices[active]);
    });
    dialog.addEventListener("close", () => resolve(null));
    search();
  });
}

const namesIn = (typed) =>
  typed
    .split(">")
    .map((name) => name.trim().replace(/\s+/g, " "))
    .filter(Boolean);

const keyOf = (names) => folded(pathWords(names));

/**
 * The labels that typed names may mean, of those that no group has.
 * A path goes on from any group that has its first name, or else from the top. One name may also go beside `near`.
 */
function newPlaces(store, near, names) {
  const named = near.tree.nodes.filter(store.nameOf);
  const taken = new Set(named.map((node) => keyOf(store.pathOf(node))));
  const top = store.pathOf(near.tree.nodes[0]);
  const starts = named.filter(
    (node) => names.length > 1 && keyOf([store.nameOf(node)]) === keyOf([names[0]]),
  );
  const around = names.length > 1 ? [] : [near.above, near].filter(Boolean).map(store.pathOf);
  const paths = starts.length
    ? starts.map((node) => [...store.pathOf(node), ...names.slice(1)])
    : [top, ...around].map((above) => [...above, ...names]);
  return paths.filter((path) => !taken.has(keyOf(path)) && taken.add(keyOf(path)));
}

function nearestFirst(near) {
  const above = new Map(lineage(near).map((node, steps) => [node, steps]));
  const distance = (node) => {
    const path = lineage(node);
    const steps = path.findIndex((each) => above.has(each));
    // Items seldom go to a group that is above their own.
    return steps ? steps + above.get(path[steps]) : Infinity;
  };
  const distances = new Map(near.tree.nodes.map((node) => [node, distance(node)]));
  const offered = near.tree.nodes.filter(isOffered);
  return offered.sort((a, b) => distances.get(a) - distances.get(b) || 0);
}

const [EXACT, HOLDS] = [0, 2];

/** The very name first, then names that begin so or hold it, then whole labels and suggested names. */
function matching(store, nodes, names) {
  const typed = keyOf(names);
  const rankOf = (node) => {
    const own = store.nameOf(node) ? store.pathOf(node) : [node.id ? "" : store.titleOf(node)];
    const name = keyOf(own.slice(-names.length));
    const rest = folded(name ? pathWords(own) : store.suggestionFor(node));
    const holdsAll = typed.split(/[\s>]+/).every((word) => rest.includes(word));
    return [name === typed, name.startsWith(typed), name.includes(typed), holdsAll].indexOf(true);
  };
  const ranked = nodes.map((node) => ({ node, rank: typed ? rankOf(node) : EXACT }));
  return ranked.filter(({ rank }) => rank >= 0).sort((a, b) => a.rank - b.rank);
}
