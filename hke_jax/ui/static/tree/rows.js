// A list of thousands of equally tall rows, of which only those in sight exist.
import { arrange, h } from "../dom.js";

const ROW_PX = 60;
const SPARE_ROWS = 4;

/**
 * An entry has a `key`, by which it keeps its row: `makeRow()` gives `{ element, update(entry) }`.
 * Whatever is shown next, the row with the focus stays in the document and where it was on the screen.
 */
export function rowList(makeRow, ondraw) {
  const body = h("div", { role: "tree" });
  const element = h("div.rows", { onscroll: draw }, body);
  element.style.setProperty("--row", `${ROW_PX}px`);
  new ResizeObserver(draw).observe(element);
  let entries = [];
  let rows = new Map();

  const indexOf = (key, among = entries) => among.findIndex((entry) => entry.key === key);
  const focusedKey = () => [...rows].find(([, row]) => row.element.matches(":focus-within"))?.[0];

  function draw() {
    const first = Math.floor(element.scrollTop / ROW_PX) - SPARE_ROWS;
    const last = first + Math.ceil(element.clientHeight / ROW_PX) + 2 * SPARE_ROWS;
    const [earlier, focused] = [rows, focusedKey()];
    rows = new Map();
    entries.forEach((entry, index) => {
      if ((index < first || index > last) && entry.key !== focused) return;
      const row = earlier.get(entry.key) ?? makeRow();
      row.element.style.top = `${index * ROW_PX}px`;
      row.update(entry);
      rows.set(entry.key, row);
    });
    arrange(
      body,
      [...rows.values()].map((row) => row.element),
    );
    ondraw([...rows.values()]);
  }

  return {
    element,

    show(next) {
      const [focused, top] = [indexOf(focusedKey()), Math.ceil(element.scrollTop / ROW_PX)];
      if (focused >= 0 && indexOf(entries[focused].key, next) < 0)
        next = next.toSpliced(focused, 0, entries[focused]);
      const isInSight = focused >= top - 1 && focused * ROW_PX < element.scrollTop + element.clientHeight;
      const anchor = isInSight && focused >= 0 ? focused : top;
      const now = indexOf(entries[anchor]?.key, next);
      const scrolled = element.scrollTop + (now < 0 ? 0 : (now - anchor) * ROW_PX);
      entries = next;
      body.style.height = `${entries.length * ROW_PX}px`;
      if (scrolled !== element.scrollTop) element.scrollTop = scrolled;
      draw();
    },

    /** The entry so many rows on from this one, if there is any. */
    beside: (key, step) => entries[indexOf(key) + step],

    /** Scrolls to an entry, with a row to spare on either side, and returns its row. */
    reach(key) {
      const top = indexOf(key) * ROW_PX;
      const least = top + 2 * ROW_PX - element.clientHeight;
      element.scrollTop = Math.min(Math.max(element.scrollTop, least), top - ROW_PX);
      draw();
      return rows.get(key);
    },
  };
}
