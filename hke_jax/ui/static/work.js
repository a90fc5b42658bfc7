// What the server has been busy with for some seconds, and how far it has come.
import { h, write } from "./dom.js";
import { percent } from "./words.js";

export function workStatus(link) {
  const element = h("span.work");
  const words = ({ what, done, total }) => (total ? `${what}: ${percent(done / total)}` : `${what}…`);

  /** The view's own calls tell of a server that is away. */
  async function poll() {
    const { steps } = await link.call("work", {}).catch(() => ({ steps: [] }));
    write(element, (element.title = steps.map(words).join(" · ")));
  }

  return { element, poll };
}
