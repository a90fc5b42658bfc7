// What the browser keeps for one study.

/**
 * JSON values in "sessionStorage", which lasts for a tab, or in "localStorage".
 * Where a sandbox or a quota refuses them, they last until the page is left.
 */
export function memory(storage, prefix) {
  const spare = new Map();
  const attempt = (action, otherwise) => {
    try {
      return action(window[storage]);
    } catch {
      return otherwise;
    }
  };
  return {
    get: (key) => spare.get(key) ?? attempt((store) => JSON.parse(store.getItem(prefix + key)), null),

    /** Returns whether the value will outlast a reload. */
    set(key, value) {
      const isKept = attempt((store) => (store.setItem(prefix + key, JSON.stringify(value)), true), false);
      if (isKept) spare.delete(key);
      else spare.set(key, value);
      return isKept;
    },

    remove(key) {
      spare.delete(key);
      attempt((store) => store.removeItem(prefix + key));
    },

    keys: () =>
      attempt(Object.keys, [])
        .filter((key) => key.startsWith(prefix))
        .map((key) => key.slice(prefix.length)),
  };
}
