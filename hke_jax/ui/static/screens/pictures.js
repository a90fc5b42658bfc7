// Having the next screen's pictures decoded before it is due.
import { isPicture, present } from "../items.js";

// Fetching the next pictures at once would hold up the painting of these.
const PAINT_MS = 80;
// More items than this are drawn small, and fetched so. The server prepares them by the same rule.
const MOST_CARDS = 11;

export function pictureStore(app) {
  let ready = new Map();
  let timer;
  const key = ({ id, digest }) => `${id}/${digest}`;
  const view = (item, index, all) =>
    ready.get(key(item)) ?? present(app, item, all.length > MOST_CARDS ? "grid" : "card");

  return {
    prefetch(items) {
      clearTimeout(timer);
      if (!isPicture(app)) return;
      timer = setTimeout(() => (ready = new Map(items.map((item, at) => [key(item), view(item, at, items)]))), PAINT_MS);
    },

    /** Each item as `present` gives it. */
    take(items) {
      const views = items.map(view);
      ready = new Map();
      return Promise.all(views);
    },
  };
}
