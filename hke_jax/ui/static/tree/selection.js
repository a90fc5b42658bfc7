// Selecting items: one by a click, a range with Shift, and many by dragging across them.
import { h } from "../dom.js";

const DRAG_PX = 6;
const EDGE_PX = 32;

/** `grid` scrolls inside `scroller`, and each of its children has its item's number as `data-item`. */
export function itemSelection(scroller, grid, onchange) {
  let selected = new Set();
  let anchor = null;
  let wasDragged = false;
  const itemOf = (element) => Number(element.dataset.item);

  function set(items) {
    selected = new Set(items);
    onchange();
  }

  function click(item, { shiftKey, detail }) {
    if (wasDragged && detail) return;
    const items = [...grid.children].map(itemOf);
    const ends = [items.indexOf(anchor), items.indexOf(item)].sort((a, b) => a - b);
    if (shiftKey && ends[0] >= 0) for (const each of items.slice(ends[0], ends[1] + 1)) selected.add(each);
    else if (!selected.delete(item)) selected.add(item);
    anchor = item;
    onchange();
  }

  /** The band is kept in the grid's own coordinates, so that it grows as the grid scrolls. */
  function drag(down) {
    const inGrid = ({ clientX, clientY }) => {
      const { left, top } = grid.getBoundingClientRect();
      return { x: clientX - left, y: clientY - top };
    };
    const [start, before, band, ending] = [inGrid(down), [...selected], h("div.band"), new AbortController()];
    let pointer = down;

    function follow() {
      if (ending.signal.aborted) return;
      requestAnimationFrame(follow);
      if (wasDragged) scroller.scrollTop += beyondEdge(scroller, pointer.clientY);
      update();
    }

    function update() {
      const { x, y } = inGrid(pointer);
      if (!wasDragged && Math.hypot(x - start.x, y - start.y) < DRAG_PX) return;
      if (!wasDragged) grid.after(band);
      wasDragged = true;
      const box = boxBetween(start, { x: clamp(x, grid.offsetWidth), y: clamp(y, grid.offsetHeight) });
      for (const [side, value] of Object.entries(box)) band.style[side] = `${value}px`;
      set([...before, ...[...grid.children].filter((element) => touches(box, element)).map(itemOf)]);
    }

    function end(up) {
      pointer = up;
      update();
      ending.abort();
      band.remove();
    }

    addEventListener("pointermove", (event) => (pointer = event), { signal: ending.signal });
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, end, { signal: ending.signal });
    follow();
  }

  scroller.addEventListener("pointerdown", (event) => {
    wasDragged = false;
    const isOnScrollbar = event.target === scroller && event.offsetX >= scroller.clientWidth;
    // A finger that drags means to scroll.
    if (event.pointerType === "mouse" && event.button === 0 && !isOnScrollbar) drag(event);
  });

  return { click, set, has: (item) => selected.has(item), items: () => [...selected] };
}

const clamp = (value, most) => Math.min(Math.max(value, 0), most);

const boxBetween = (a, b) => ({
  left: Math.min(a.x, b.x),
  top: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x),
  height: Math.abs(a.y - b.y),
});

const touches = ({ left, top, width, height }, { offsetLeft, offsetTop, offsetWidth, offsetHeight }) =>
  offsetLeft < left + width &&
  left < offsetLeft + offsetWidth &&
  offsetTop < top + height &&
  top < offsetTop + offsetHeight;

/** How far to scroll in this frame, for a pointer near or past the top or the bottom. */
function beyondEdge(scroller, y) {
  const { top, bottom } = scroller.getBoundingClientRect();
  return (Math.min(y - top - EDGE_PX, 0) + Math.max(y - bottom + EDGE_PX, 0)) / 3;
}
