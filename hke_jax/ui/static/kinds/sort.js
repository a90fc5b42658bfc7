// A screen of items under their likeliest labels. An item that gets another label stays in place, and shows it.
import { fill, h, keyButton, write } from "../dom.js";
import { iconButton } from "../icons.js";
import { digitOf, runKey } from "../keyboard.js";
import { plural, quoted } from "../words.js";
import { distinct, isSameLabel, labelKey, pathOf, shortener, withParents } from "../screens/completion.js";
import { withCriterion } from "../screens/hints.js";
import { askNewName, showDetails } from "../screens/headings.js";
import { labelField, labelText } from "../screens/label_field.js";
import { selecting, tickBox } from "../screens/selecting.js";

// One for each digit.
const MOST_CHOICES = 9;
const KEPT_FOR_TYPED = 4;
// A title and a hint.
const WORDS = {
  none: ["What would you call these?", "Give each a short label, the same for the same kind."],
  one: ["Is this under the right label?", "If it is not, pick or type its label."],
  many: ["Is each under the right label?", "Choose any that is not, and give its label."],
  lone: ["What would you call this?", "Give it a short label, which others of its kind will get too."],
};

/** Its draft has `given`, the labels by position with null for unsure, and `typed`, those that were not offered. */
export function board(app, question, views, host, before) {
  const { items, offers, unlikely, labels, left_out, earlier, reading } = question;
  const heads = offers.map(([first], at) => (unlikely.includes(at) ? undefined : first));
  const positions = items.map((item, position) => position);
  const start = draftOf(items, offers, earlier);
  const draft = () => host.draft() ?? start;
  /** Undefined for an item that has none yet. */
  const labelAt = (at) =>
    left_out.includes(at) ? null : at in draft().given ? draft().given[at] : heads[at];
  const isChanged = (at) =>
    labelAt(at) !== undefined && !left_out.includes(at) && !isSameLabel(labelAt(at), heads[at]);
  const known = () => withParents([...draft().typed.toReversed(), ...labels, ...offers.flat()]);
  let short;

  const groups = [...Map.groupBy(positions, (at) => labelKey(heads[at])).values()];
  groups.sort(([one], [other]) => Boolean(heads[one]) - Boolean(heads[other]));
  const order = groups.flat();
  const missing = () => order.filter((at) => labelAt(at) === undefined);

  const entries = views.map((view, position) => {
    const [tick, tag] = [tickBox("Select (Space)"), h("span.tag")];
    const element = h(
      "div.entry",
      { onclick: (event) => cursor.click(position, event) },
      tick,
      h("div.stage", {}, view),
      tag,
    );
    // A player keeps its clicks to itself.
    view.addEventListener("focus", () => cursor.moveTo(position, {}, false));
    return { element, tick, tag };
  });
  const cursor = selecting(
    entries.map(({ element }) => element),
    order,
    before?.current() ?? order[0],
    (hasMoved) => {
      draw();
      if (hasMoved) play();
    },
  );
  const play = () => host.play?.(views[cursor.current()]);
  const headingOf = () => heads[cursor.current()];
  const headings = groups.map(heading);
  const list = h(
    "div.groups",
    { tabindex: -1, onscroll: noteSeen },
    headings.map(({ element }) => element),
  );

  const field = labelField({
    title: "Label",
    placeholder: "Type a label",
    labels: known,
    onpick: (label) => give(label),
  });
  const [subject, choices] = [h("p.subject", { dir: "auto", role: "status" }), h("div.choices")];
  const tools = [
    iconButton("zoom", "Zoom (+)", () => host.zoom(cursor.current())),
    host.leaveOut &&
      iconButton(
        "leave",
        "Leave this item out (Delete)",
        (event) => event.detail > 1 || host.leaveOut(cursor.current()),
      ),
  ];
  const shortcuts = h(
    "p.shortcuts",
    {},
    h("kbd", {}, "↑"),
    h("kbd", {}, "↓"),
    " move ",
    h("kbd", {}, "Space"),
    " selects several",
  );
  const panel = h("aside.panel", {}, h("header", {}, subject, tools), field.element, choices, shortcuts);
  const send = keyButton("button.primary.send", "", "Enter", goOn);

  function heading(members) {
    const label = heads[members[0]];
    const [tick, name] = [
      tickBox("Select all under this heading (*)", () => cursor.toggle(members)),
      h("h2"),
    ];
    const buttons =
      label && host.rename
        ? [
            iconButton("search", "Typical items and size (=)", () => details(label)),
            iconButton("rename", "Rename (F2)", () => rename(label)),
          ]
        : [];
    const element = h(
      "section.group",
      {},
      h("header", {}, tick, name, buttons),
      h(
        "div.entries",
        {},
        members.map((at) => entries[at].element),
      ),
    );
    return { element, tick, name, label, members };
  }

  const details = (label) => label && host.details && app.attempt(() => showDetails(app, host, label));

  async function rename(label) {
    const wanted = label && host.rename && (await askNewName(app, known(), label));
    if (!wanted) return;
    const renamed = (each) =>
      isSameLabel(each?.slice(0, label.length), label) ? each.with(label.length - 1, wanted.name) : each;
    const given = Object.fromEntries(Object.entries(draft().given).map(([at, each]) => [at, renamed(each)]));
    host.rename(label, wanted, { given, typed: distinct(draft().typed.map(renamed)) });
  }

  /** The labels that a digit gives to these items: their offers, rank by rank, and then those typed here. */
  function choicesFor(targets) {
    const ranks = Math.max(...offers.map((each) => each.length));
    const byRank = [...Array(ranks).keys()].flatMap((rank) =>
      targets.flatMap((at) => offers[at].slice(rank, rank + 1)),
    );
    const offered = distinct(byRank).slice(0, MOST_CHOICES - KEPT_FOR_TYPED);
    const typed = draft().typed.filter((label) => !offered.some((each) => isSameLabel(each, label)));
    return [...offered, ...typed.slice(offered.length - MOST_CHOICES)];
  }

  function choiceButtons(targets, onpick) {
    const button = (label, key) => {
      const ariaPressed = targets.every((at) => isSameLabel(labelAt(at), label));
      const element = keyButton(
        "button.choice",
        label ? labelText(short(label)) : "Unsure",
        key,
        (event) => event.detail > 1 || onpick(label),
      );
      return Object.assign(element, { ariaPressed });
    };
    return [...choicesFor(targets).map((label, index) => button(label, index + 1)), button(null, 0)];
  }

  /** Null is unsure. Returns whether the screen took it. */
  function setLabel(targets, label) {
    const isOffered = !label || targets.every((at) => offers[at].some((each) => isSameLabel(each, label)));
    const given = { ...draft().given, ...Object.fromEntries(targets.map((at) => [at, label])) };
    const typed = isOffered ? draft().typed : distinct([...draft().typed, label]);
    const what = targets.length > 1 ? plural(targets.length, "item") : quoted(titleOf(targets[0]));
    return host.changeDraft(
      { given, typed },
      label ? `Labelled ${what} ${quoted(pathOf(label))}` : `Unsure of ${what}`,
    );
  }

  function give(label) {
    if (!setLabel(cursor.targets(), label)) return false;
    cursor.finish();
    return true;
  }

  const titleOf = (at) => (app.about.item_kind === "text" ? items[at].text : items[at].name);

  let seenTo = before?.seenTo() ?? 0;
  const isUnseen = (at) =>
    seenTo > 0 && topOf(at) + Math.min(entries[at].element.offsetHeight / 2, 40) > seenTo;
  const topOf = (at) =>
    entries[at].element.getBoundingClientRect().top - list.getBoundingClientRect().top + list.scrollTop;

  function noteSeen() {
    if (!list.isConnected) return;
    seenTo = Math.max(seenTo, list.scrollTop + list.clientHeight);
    drawSend();
  }

  /** Nothing is accepted that has not been in sight, and nothing is sent without a label. */
  function goOn() {
    if (field.holdsUp(app) || !host.mayAnswer()) return;
    const [[lacking], unseen] = [missing(), order.filter(isUnseen)];
    if (lacking !== undefined) {
      cursor.moveTo(lacking);
      app.notify("This item needs a label, or “Unsure”.");
    } else if (unseen.length) {
      list.scrollTop = topOf(unseen[0]) - 48;
      cursor.moveTo(unseen[0], {}, false);
      noteSeen();
      host.hold((reading * unseen.filter((at) => !isUnseen(at)).length) / items.length);
    } else host.answer(positions.map(labelAt));
  }

  function summary() {
    const count = positions.filter(isChanged).length;
    if (!count) return items.length > 1 ? "all are right" : "it is right";
    return heads.every(Boolean) ? `${count} changed` : plural(items.length, "item");
  }

  function drawSend() {
    const [lacking, unseen] = [missing().length, isUnseen(order.at(-1)) && order.filter(isUnseen).length];
    write(
      send.firstChild,
      lacking ? `${lacking} still to label` : unseen ? `Show ${unseen} more` : `Send: ${summary()}`,
    );
    send.classList.toggle("primary", !lacking);
  }

  function draw() {
    short = shortener(known());
    for (const { tick, name, label, members } of headings) {
      tick.ariaChecked = members.every(cursor.has);
      fill(name, label ? labelText(short(label)) : "No label yet");
      name.className = label ? "" : "muted";
    }
    entries.forEach(({ element, tick, tag }, at) => {
      const [label, isGone] = [labelAt(at), left_out.includes(at)];
      element.dataset.mark = isGone ? "gone" : !isChanged(at) ? "" : label ? "moved" : "unsure";
      element.ariaCurrent = at === cursor.current();
      tick.ariaChecked = cursor.has(at);
      tag.hidden = !element.dataset.mark;
      if (!tag.hidden) fill(tag, label ? labelText(short(label)) : isGone ? "Left out" : "Unsure");
    });
    const targets = cursor.targets();
    write(
      subject,
      cursor.has(targets[0]) ? `${plural(targets.length, "item")} selected` : titleOf(targets[0]),
    );
    fill(choices, choiceButtons(targets, give));
    drawSend();
  }

  /** The label that this key gives to the items; undefined if it has none, and false if it is no digit. */
  function choiceByKey(event, targets) {
    const digit = event.shiftKey && !/^\d$/.test(event.key) ? NaN : digitOf(event);
    return digit >= 0 && [null, ...choicesFor(targets)][digit];
  }

  const keys = {
    ...cursor.keys,
    enter: goOn,
    "/": field.focus,
    "*": () => cursor.toggle(groups.find((members) => members.includes(cursor.current()))),
    "=": () => details(headingOf()),
    f2: () => rename(headingOf()),
    "+": () => host.zoom(cursor.current()),
    ".": play,
    delete: () => host.leaveOut?.(cursor.current()),
  };
  const isLetter = ({ key, ctrlKey, metaKey }) => /^(\p{L}|Dead|Process)$/u.test(key) && !ctrlKey && !metaKey;

  function keydown(event) {
    const label = choiceByKey(event, cursor.targets());
    if (label !== false) return label === undefined || give(label) || true;
    // The letter itself then goes into the field.
    if (isLetter(event)) field.focus();
    return runKey(keys, event);
  }

  const inZoom = {
    buttons: (at) => choiceButtons([at], (label) => setLabel([at], label)),
    keydown(event, at) {
      const label = choiceByKey(event, [at]);
      if (label !== false)
        return label !== undefined && setLabel([at], label) ? Math.min(at + 1, items.length - 1) : at;
      if (!isLetter(event)) return;
      event.currentTarget.close();
      cursor.keys.escape();
      cursor.moveTo(at);
      field.focus();
    },
  };

  draw();
  const scrolled = before?.element.querySelector(".groups").scrollTop;
  if (scrolled) queueMicrotask(() => (list.scrollTop = scrolled));
  new ResizeObserver(() => {
    noteSeen();
    // A phone's keyboard must not hide the item that is being labelled.
    if (field.element.matches(".open"))
      entries[cursor.current()].element.scrollIntoView({ block: "nearest" });
  }).observe(list);
  const hasOffers = heads.some(Boolean);
  const [title, hint] = WORDS[items.length > 1 ? (hasOffers ? "many" : "none") : hasOffers ? "one" : "lone"];
  const size = items.length > 24 ? "small" : items.length > 8 ? "medium" : "large";
  return {
    title,
    hint: withCriterion(app, hint),
    element: h("div.board.sort", { "data-size": size }, list, panel),
    buttons: [send],
    earlierWords: earlier && `Sent ${quoted(summary())}`,
    takesLetters: true,
    goesOnWithoutItem: true,
    current: cursor.current,
    seenTo: () => seenTo,
    ...{ keydown, draw, inZoom },
  };
}

function draftOf(items, offers, earlier) {
  const said = new Map(earlier?.answer?.map((label, at) => [earlier.items[at], label]));
  const given = items.flatMap(({ id }, at) => (said.has(id) ? [[at, said.get(id)]] : []));
  const typed = given.filter(([at, label]) => label && !offers[at].some((each) => isSameLabel(each, label)));
  return { given: Object.fromEntries(given), typed: distinct(typed.map(([, label]) => label)) };
}
