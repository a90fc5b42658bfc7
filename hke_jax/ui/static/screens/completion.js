// Labels, which are lists of names from the root down, and what a few typed letters may mean among them.
import { folded } from "../words.js";

export const labelKey = (label) => JSON.stringify(label);
export const isSameLabel = (one, other) => labelKey(one) === labelKey(other);
export const pathOf = (label) => label.join(" > ");
export const distinct = (labels) => [...new Map(labels.map((label) => [labelKey(label), label])).values()];

/** These and all the labels above them. */
export const withParents = (labels) =>
  distinct([
    ...labels,
    ...labels.flatMap((label) => label.slice(1).map((name, at) => label.slice(0, at + 1))),
  ]);

/**
 * Gives the part of a label to show: its last two names, since one such as "create" may mean nothing alone,
 * or all of it where another of `labels` ends in the same way.
 */
export function shortener(labels) {
  const ending = (label) => foldedKey(label.slice(-2));
  const byEnding = Map.groupBy(labels, ending);
  return (label) =>
    byEnding.get(ending(label))?.some((other) => !isSameLabel(other, label)) ? label : label.slice(-2);
}

/**
 * The options for a typed text, as `{ label, isNew, like }`: the labels that it begins, the likeliest first;
 * those that nearly have its name; the new label, which is `like` the first of those; and any others that hold it.
 * `first` is the option that Enter takes, and -1 where that could make a near-duplicate unnoticed.
 */
export function complete(labels, text) {
  const typed = text.split(">").map((name) => name.trim().replace(/\s+/g, " "));
  const [above, last] = [typed.slice(0, -1).filter(Boolean), typed.at(-1)];
  const ranked = labels
    .filter((label) => above.every((name) => label.slice(0, -1).some((each) => begins(each, name))))
    .map((label) => [rank(label, last), label])
    .filter(([place]) => place >= 0)
    .sort(([a, one], [b, other]) => a - b || (last ? one.at(-1).length - other.at(-1).length : 0));
  const [begun, holding] = [true, false].map((is) =>
    ranked.filter(([place]) => place < 3 === is).map(([, label]) => label),
  );

  const known = new Set(labels.map(foldedKey));
  const made = last
    ? placed(labels, [...above, last]).filter(({ label }) => !known.has(foldedKey(label)))
    : [];
  const twins = made.flatMap(({ label, depth }) => twinsOf(labels, label, depth));
  const option = (label) => ({ label, isNew: !known.has(foldedKey(label)) });
  const before = distinct([...begun, ...twins.map(({ instead }) => instead)]);
  const after = holding.filter((label) => !before.some((each) => isSameLabel(each, label)));
  const fresh = made.map(({ label }) => ({ ...option(label), like: twins[0]?.twin, isTyped: true }));
  return {
    options: [...before.map(option), ...fresh, ...after.map(option)],
    first: !text.trim() || (twins.length && !begun.length) ? -1 : 0,
  };
}

const foldedKey = (label) => labelKey(label.map(folded));
const wordsOf = (name) =>
  folded(name)
    .split(/[\s_/-]+/)
    .filter(Boolean);
const begins = (name, typed) =>
  wordsOf(typed).every((part) => wordsOf(name).some((word) => word.startsWith(part)));

function rank(label, typed) {
  const [name, text] = [folded(label.at(-1)), folded(typed)];
  const isHeld = name.includes(text) || begins(label.join(" "), text);
  return [
    name === text,
    name.startsWith(text),
    wordsOf(text).length > 0 && begins(name, text),
    isHeld,
  ].indexOf(true);
}

/** A typed path may start at any name that exists. `depth` is the number of its names that do. */
function placed(labels, names) {
  for (let count = names.length - 1; count > 0; count--) {
    const parents = labels.filter(
      (label) => foldedKey(label.slice(-count)) === foldedKey(names.slice(0, count)),
    );
    if (parents.length)
      return parents.map((each) => ({ label: [...each, ...names.slice(count)], depth: each.length }));
  }
  return [{ label: names, depth: 0 }];
}

/**
 * The labels that nearly have one of a new label's new names, and what would be given `instead` with each.
 * Different parents tell two names apart, as in "alarm > create" and "reminder > create".
 */
function twinsOf(labels, label, depth) {
  const isApart = (each, at) => at > 0 && each.length > 1 && !isNear(each.at(-2), label[at - 1]);
  return label.flatMap((name, at) =>
    labels
      .filter((each) => at >= depth && isNear(each.at(-1), name) && !isApart(each, at))
      .map((twin) => ({ twin, instead: [...twin, ...label.slice(at + 1)] })),
  );
}

/** The same but for case, accents, punctuation, the order of words, an English ending or a slip of the finger. */
export function isNear(one, other) {
  const [a, b] = [one, other].map(
    (name) =>
      folded(name)
        .normalize("NFD")
        .replace(/\p{M}/gu, "")
        .match(/\p{L}+|\p{N}+/gu) ?? [name],
  );
  const stems = (words) =>
    words
      .map((word) => word.replace(/(?<=...)(ies|ing|ed|es|s|e|y)$/, ""))
      .sort()
      .join(" ");
  const [x, y] = [a.join(""), b.join("")];
  if (x === y || stems(a) === stems(b)) return true;
  const shorter = Math.min(x.length, y.length);
  return x.replace(/\D/g, "") === y.replace(/\D/g, "") && isWithin(x, y, (shorter >= 4) + (shorter >= 10));
}

/** Whether so many letters added, dropped, changed or swapped turn one text into the other. */
function isWithin(one, other, slips) {
  if (one === other || !slips || Math.abs(one.length - other.length) > slips) return one === other;
  let at = 0;
  while (one[at] === other[at]) at++;
  const isSwap = one[at] === other[at + 1] && one[at + 1] === other[at];
  const skips = [[1, 0], [0, 1], [1, 1], ...(isSwap ? [[2, 2]] : [])];
  return skips.some(([a, b]) => isWithin(one.slice(at + a), other.slice(at + b), slips - 1));
}
