// Who has come by the open link.
import { memory } from "./memory.js";

/** Their `id` is in the address, or is a secret that the browser keeps; then they can also `startAnew`. */
export function visitorOf({ identity, parameter }, query) {
  if (parameter) return { id: query.get(parameter) ?? "" };
  const [tab, browser] = ["sessionStorage", "localStorage"].map((kind) => memory(kind, `hke:${identity}:`));
  const secret = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  const keep = (id) => [tab, browser].forEach((each) => each.set("visitor", id));
  const id = tab.get("visitor") ?? browser.get("visitor") ?? secret();
  if (!tab.get("visitor")) keep(id);
  return { id, startAnew: () => (keep(secret()), location.reload()) };
}
