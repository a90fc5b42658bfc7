// What can be done with the heading of a label: see its group, and rename it.
import { askName, askWhich, openDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { folded, plural, quoted } from "../words.js";
import { strip } from "../zoom.js";
import { isNear, isSameLabel, pathOf } from "./completion.js";

export async function showDetails(app, host, label) {
  const { size, items } = await host.details(label);
  const count =
    size === null ? "This label is new, and the tree does not have it yet." : plural(size, "item");
  const texts = () =>
    h(
      "ul",
      {},
      items.map(({ text }) => h("li", { dir: "auto" }, text)),
    );
  const typical = items.length > 0 && (app.about.item_kind === "text" ? texts() : strip(app, items));
  const summary = h("p.muted", {}, typical ? `${count}. These are typical:` : count);
  openDialog(app.root, "typical", pathOf(label), h("div.scroll", {}, summary, typical));
}

/** Resolves to the label's new last `name`, with whether to `merge` it into the one that has it; or to null. */
export async function askNewName(app, labels, label) {
  const name = await askName(app.root, {
    title: `Rename ${quoted(pathOf(label))}`,
    text: "All its items get the new name, also those that are not on this screen.",
    label: "Name",
    action: "Rename",
    value: label.at(-1),
  });
  if (!name || name === label.at(-1)) return null;
  const isSibling = (each) => isSameLabel(each.slice(0, -1), label.slice(0, -1));
  const isSame = (each) => isSibling(each) && folded(each.at(-1)) === folded(name);
  const near = labels.filter((each) => !isSameLabel(each, label) && isNear(each.at(-1), name));
  const twin = near.find(isSame) ?? near.find(isSibling) ?? near[0];
  if (!twin) return { name, merge: false };
  return askWhich(app.root, {
    title: `There is ${quoted(pathOf(twin))} already`,
    text: `If ${quoted(label.at(-1))} is the same concept, merge the two${isSibling(twin) ? "" : " in the tree"}.`,
    choices: [
      isSibling(twin) && ["Merge them", { name: twin.at(-1), merge: true }],
      ["Keep the old name", null],
      !isSame(twin) && ["Rename all the same", { name, merge: false }],
    ].filter(Boolean),
  });
}

export const askToMerge = (app, label, other) =>
  askWhich(app.root, {
    title: `There is ${quoted(pathOf(other))} already`,
    text: `All the items of ${quoted(pathOf(label))} would join it.`,
    choices: [
      ["Merge them", true],
      ["Keep the old name", false],
    ],
  });
