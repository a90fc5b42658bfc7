// Pictures and clips in a notebook, whose kernel takes one message at a time.

const KEPT = 600;
// An answer waits behind no more than this many files.
const AT_ONCE = 2;

/**
 * Turns `fetchBlob(item number, size)` into a link's `media`.
 * The newest requests are served first, and those that were made together in their own order.
 */
export function mediaQueue(fetchBlob) {
  const addresses = new Map();
  const waiting = [];
  let running = 0;
  let together = 0;

  async function turn() {
    queueMicrotask(() => (together = 0));
    if (running < AT_ONCE) running++;
    else await new Promise((resolve) => waiting.splice(together++, 0, resolve));
    return () => (waiting.length ? waiting.shift()() : running--);
  }

  function keep(key, address) {
    addresses.delete(key);
    addresses.set(key, address);
    if (addresses.size > KEPT) {
      const [[oldest, itsAddress]] = addresses;
      addresses.delete(oldest);
      URL.revokeObjectURL(itsAddress);
    }
    return address;
  }

  return async ({ id, digest }, size, signal) => {
    const key = `${id}/${size}/${digest}`;
    if (addresses.has(key)) return keep(key, addresses.get(key));
    const finish = await turn();
    try {
      signal?.throwIfAborted();
      return keep(key, addresses.get(key) ?? URL.createObjectURL(await fetchBlob(id, size)));
    } finally {
      finish();
    }
  };
}
