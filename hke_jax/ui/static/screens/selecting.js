// The current item of a list or a grid, and those that are selected with it.
import { h } from "../dom.js";
import { icon } from "../icons.js";

/**
 * `elements` are by position, and `order` has the positions as they stand on the page.
 * `onchange(hasMoved)` is told whether a key has moved to another item.
 */
export function selecting(elements, order, start, onchange) {
  let current = start;
  let selected = new Set();
  const beside = (step) => order[order.indexOf(current) + step] ?? current;

  function between(one, other) {
    const [first, last] = [order.indexOf(one), order.indexOf(other)].sort((a, b) => a - b);
    return order.slice(first, last + 1);
  }

  function moveTo(position, { shiftKey } = {}, isByKey = true) {
    if (shiftKey) selected = new Set([...selected, ...between(current, position)]);
    const hasMoved = isByKey && position !== current;
    current = position;
    onchange(hasMoved);
    if (isByKey) elements[current].scrollIntoView({ block: "nearest" });
  }

  /** All of them, or none if all are selected already. */
  function toggle(positions) {
    const isOn = positions.every((position) => selected.has(position));
    for (const position of positions) selected[isOn ? "delete" : "add"](position);
    onchange(false);
  }

  /** The nearest item of the next line up or down. */
  function inNextLine(step) {
    const box = (position) => elements[position].getBoundingClientRect();
    const here = box(current);
    const gap = (position) => step * (box(position).top - here.top);
    const cost = (position) =>
      1000 * Math.round(gap(position) / 8) + Math.abs(box(position).left - here.left) / 8;
    return order.filter((position) => gap(position) > 8).sort((a, b) => cost(a) - cost(b))[0] ?? current;
  }

  return {
    current: () => current,
    has: (position) => selected.has(position),
    moveTo,
    toggle,

    /** The items that a label would go to. */
    targets: () => (selected.size ? order.filter((position) => selected.has(position)) : [current]),

    /** Goes on to the item after the current one, unless the label went to others. */
    finish() {
      const next = !selected.size || selected.has(current) ? beside(1) : current;
      selected.clear();
      moveTo(next);
    },

    /** Once anything is selected, a plain click selects too, so that a finger needs no key. */
    click(position, event) {
      const isTick = Boolean(event.target.closest(".tick"));
      if (!event.shiftKey && (event.ctrlKey || event.metaKey) && !selected.size && position !== current)
        toggle([current]);
      if (!event.shiftKey && (isTick || event.ctrlKey || event.metaKey || selected.size)) toggle([position]);
      moveTo(position, event, false);
    },

    keys: {
      arrowright: (event) => moveTo(beside(1), event),
      arrowleft: (event) => moveTo(beside(-1), event),
      arrowdown: (event) => moveTo(inNextLine(1), event),
      arrowup: (event) => moveTo(inNextLine(-1), event),
      home: (event) => moveTo(order[0], event),
      end: (event) => moveTo(order.at(-1), event),
      " ": () => toggle([current]),
      escape: () => toggle([...selected]),
    },
  };
}

/** A box that shows whether something is selected. The keys need no Tab to reach it. */
export const tickBox = (label, onclick = () => {}) =>
  h(
    "button.tick",
    { role: "checkbox", tabindex: -1, title: label, "aria-label": label, onclick },
    icon("tick"),
  );
