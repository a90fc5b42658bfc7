// The entry point in a browser tab: talks to `hke ask` over HTTP.
import { mount } from "./app.js";
import { visitorOf } from "./visitor.js";

const query = new URLSearchParams(location.search);
// A proxy may serve the page under a path, with or without a slash at its end.
const base = location.origin + location.pathname.replace(/\/?$/, "/");
let token = query.get("token");
const address = (path, more) => `${base}${path}?${new URLSearchParams({ token, ...more })}`;
const refusal = ({ error, ...traits }) => Object.assign(new Error(error), traits);

const AWAY = { error: "The server is away.", later: true };
const FAILED = { error: "The server failed; its terminal says why." };
// These, without a reason of the server's own, come from a proxy that speaks for it.
const BY_STATUS = { 401: AWAY, 403: AWAY, 404: AWAY, 408: AWAY, 429: AWAY, 502: AWAY, 503: AWAY, 504: AWAY };

async function post(path, body, read) {
  let reason;
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(address(path), { method: "POST", headers, body: JSON.stringify(body) });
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
  media: async ({ id, digest }, size) => address(`items/${id}/${size}`, { digest }),

  /** Trades the open link's token for the visitor's own. */
  async enter(entrance) {
    const visitor = visitorOf(entrance, query);
    ({ token } = await link.call("join", { visitor: visitor.id }));
    link.startAnew = visitor.startAnew;
  },
};

/** The address must not bring back whoever it was first opened for. */
function onperson(name) {
  if (!query.has("participant")) return;
  query.set("participant", name);
  history.replaceState(null, "", `?${query}`);
}

const app = await mount(document.body, link, { keys: document, person: query.get("participant"), onperson });
if (app) document.title = `${app.about.title} · hke`;
