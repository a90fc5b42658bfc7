// Having the next screen's pictures decoded before it is due.
import { isPicture, present } from "../items.js";

// Fetching the next pictures at once would hold up the painting of these.
const PAINT_MS = 80;

export function pictureStore(app) {
  let ready = new Map();
  let timer;
  const key = ({ id, digest }) => `${id}/${digest}`;
  const view = (item) => ready.get(key(item)) ?? present(app, item, "card");

  return {
    prefetch(items) {
      clearTimeout(timer);
      if (!isPicture(app)) return;
      timer = setTimeout(() => (ready = new Map(items.map((item) => [key(item), view(item)]))), PAINT_MS);
    },

    /** Each item as `present` gives it. */
    take(items) {
      const views = items.map(view);
      ready = new Map();
      return Promise.all(views);
    },
  };
}
