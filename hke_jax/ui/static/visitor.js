// Who has come by the open link.
import { memory } from "./memory.js";

const newSecret = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * A person is a `secret` that the browser keeps, with any id from the address as `visitor`.
 * Without an id, someone who takes the browser over can `startAnew`.
 */
export function visitorOf({ identity, parameter }, query) {
  // With an id, they are the same person on a later open link too.
  const prefix = parameter ? "hke:" : `hke:${identity}:`;
  const [tab, browser] = ["sessionStorage", "localStorage"].map((kind) => memory(kind, prefix));
  const keep = (secret) => [tab, browser].forEach((each) => each.set("visitor", secret));
  const secret = tab.get("visitor") ?? browser.get("visitor") ?? newSecret();
  if (!tab.get("visitor")) keep(secret);
  if (parameter) return { secret, visitor: query.get(parameter) ?? "" };
  return { secret, startAnew: () => (keep(newSecret()), location.reload()) };
}
