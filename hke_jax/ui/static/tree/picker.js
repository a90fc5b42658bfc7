// Choosing a group by typing its name.
import { openDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { folded, number, quoted } from "../words.js";
import { sampleOf } from "./row.js";
import { isOffered, lineage } from "./store.js";

const MOST_SHOWN = 20;

/**
 * Resolves to `{ node }`, to `{ name }` for a new group if `mayCreate`, or to null.
 * It offers the nodes that it `allows` of the tree of `near`: before anything is typed, the nearest first.
 */
export function pickGroup(app, store, { title, near, allows = () => true, mayCreate = false }) {
  const candidates = nearestFirst(near).filter(allows);
  const input = h("input", { placeholder: "Type a group’s name", "aria-label": "Group", role: "combobox" });
  Object.assign(input, { autofocus: true, maxLength: 200, dir: "auto", ariaExpanded: true });
  const list = h("div.scroll", { role: "listbox" });
  const dialog = openDialog(app.root, "picker", title, input, list);
  let options = [];
  let active = 0;

  return new Promise((resolve) => {
    const choose = (choice) => (dialog.close(), resolve(choice));

    function option(choice, ...content) {
      return { choice, element: h("div.option", { role: "option", onclick: () => choose(choice) }, content) };
    }

    function groupOption(node, examples) {
      const sample = h("span.sample", { dir: "auto" });
      examples.then((items) => fill(sample, sampleOf(app, items)));
      const [name, above] = [store.nameOf(node), node.above ? store.labelOf(node.above) : ""];
      const label = h(name ? "strong" : "em", {}, name || store.suggestionFor(node) || store.titleOf(node));
      const path = h("span.path", { dir: "auto" }, label, above && h("span.muted", {}, ` in ${above}`));
      return option({ node }, path, h("span.size", {}, number(node.size)), sample);
    }

    function search() {
      const [name, typed] = [input.value.trim(), folded(input.value)];
      const found = matching(store, candidates, typed).slice(0, MOST_SHOWN);
      const examples = store.examplesOf(found);
      options = found.map((node, index) => groupOption(node, examples[index]));
      if (mayCreate && typed && !found.some((node) => folded(store.nameOf(node)) === typed))
        options.push(option({ name }, h("strong", {}, `New group ${quoted(name)}`)));
      const none = h("p.placeholder.muted", {}, "There is no such group.");
      fill(list, options.length ? options.map(({ element }) => element) : none);
      highlight(0);
    }

    function highlight(index) {
      active = Math.min(Math.max(index, 0), options.length - 1);
      options.forEach(({ element }, each) => (element.ariaSelected = each === active));
      options[active]?.element.scrollIntoView({ block: "nearest" });
    }

    input.addEventListener("input", search);
    input.addEventListener("keydown", (event) => {
      if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
      event.preventDefault();
      if (event.key !== "Enter") highlight(active + (event.key === "ArrowDown" ? 1 : -1));
      else if (options[active]) choose(options[active].choice);
    });
    dialog.addEventListener("close", () => resolve(null));
    search();
  });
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

/** The very name first, then names that begin so or hold it, then whole labels and suggested names. */
function matching(store, nodes, typed) {
  if (!typed) return nodes;
  const rank = (node) => {
    const name = folded(store.nameOf(node) || (node.id ? "" : store.titleOf(node)));
    const rest = folded(name ? store.labelOf(node) : store.suggestionFor(node));
    const holdsAll = typed.split(/[\s/]+/).every((word) => rest.includes(word));
    return [name === typed, name.startsWith(typed), name.includes(typed), holdsAll].indexOf(true);
  };
  const ranked = nodes.map((node) => [rank(node), node]).filter(([place]) => place >= 0);
  return ranked.sort(([a], [b]) => a - b).map(([, node]) => node);
}
