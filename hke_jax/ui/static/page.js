// The entry point in a browser tab: talks to `hke ask` over HTTP.
import { mount } from "./app.js";
import { visitorOf } from "./visitor.js";

// The token is in the fragment, which no request holds. A platform may add its parameters to either part.
const [fragment, search] = [location.hash, location.search].map(
  (part) => new URLSearchParams(part.slice(1).replaceAll("?", "&")),
);
const query = new URLSearchParams([...fragment, ...search]);
const showAddress = () => history.replaceState(null, "", `${location.pathname}#${query}`);
// A proxy may serve the page under a path, with or without a slash at its end.
const base = location.origin + location.pathname.replace(/\/?$/, "/");
let token = query.get("token") ?? "";
let itemKey = "";
const refusal = ({ error, ...traits }) => Object.assign(new Error(error), traits);

const AWAY = { error: "The server is away.", later: true };
const FAILED = { error: "The server failed; its terminal says why." };
// These, without a reason of the server's own, come from a proxy that speaks for it.
const BY_STATUS = { 401: AWAY, 403: AWAY, 404: AWAY, 408: AWAY, 429: AWAY, 502: AWAY, 503: AWAY, 504: AWAY };
BY_STATUS[413] = { error: "That request is too large for the proxy; do less at once." };

async function post(path, body, read) {
  let reason;
  try {
    const headers = { "Content-Type": "application/json", "X-Hke-Token": encodeURIComponent(token) };
    const response = await fetch(base + path, { method: "POST", headers, body: JSON.stringify(body) });
    itemKey = response.headers.get("X-Hke-Item-Key") ?? itemKey;
    if (response.ok) return await response[read]();
    const told = await response.json().catch(() => null);
    reason = typeof told?.later === "boolean" ? told : (BY_STATUS[response.status] ?? FAILED);
  } catch {
    reason = AWAY;
  }
  throw refusal(reason);
}

const link = {
  base,
  call: (name, body) => post(`api/${name}`, body, "json"),
  file: (name, body) => post(`files/${name}`, body, "blob"),
  media: async ({ id, digest }, size) => `${base}items/${id}/${size}?${new URLSearchParams({ digest, key: itemKey })}`,

  /** Trades the open link's token for the visitor's own. */
  async enter(entrance) {
    const { startAnew, ...visitor } = visitorOf(entrance, query);
    ({ token } = await link.call("join", visitor));
    link.startAnew = startAnew;
  },
};

/** The address must not bring back whoever it was first opened for. */
function onperson(name) {
  if (!query.has("participant")) return;
  query.set("participant", name);
  showAddress();
}

if (search.has("token")) showAddress();
// Another link that is pasted into this tab differs only in its fragment, and so would not load.
addEventListener("hashchange", () => location.reload());

const app = await mount(document.body, link, { keys: document, person: query.get("participant"), onperson });
if (app) document.title = `${app.about.title} · hke`;
