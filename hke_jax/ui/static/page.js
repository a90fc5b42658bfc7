// The entry point in a browser tab: talks to `hke ask` over HTTP.
import { mount } from "./app.js";

const query = new URLSearchParams(location.search);
const address = (path, more) => `${path}?${new URLSearchParams({ token: query.get("token"), ...more })}`;
const refusal = ({ error, later }) => Object.assign(new Error(error), { later });

const AWAY = { error: "The server is away.", later: true };
const EXPIRED = { error: "This address has expired; open the one that hke ask printed.", later: true };
const FAILED = { error: "The server failed; its terminal says why." };
// From 502 on, it is a proxy that speaks for the server.
const BY_STATUS = { 403: EXPIRED, 502: AWAY, 503: AWAY, 504: AWAY };

async function post(path, body, read) {
  let reason;
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(address(path), { method: "POST", headers, body: JSON.stringify(body) });
    if (response.ok) return await response[read]();
    reason = BY_STATUS[response.status] ?? (await response.json().catch(() => FAILED));
  } catch {
    reason = AWAY;
  }
  throw refusal(reason);
}

const link = {
  call: (name, body) => post(`api/${name}`, body, "json"),
  file: (name, body) => post(`files/${name}`, body, "blob"),
  media: async ({ id, digest }, size) => address(`items/${id}/${size}`, { digest }),
};
const app = await mount(document.body, link, { keys: document, person: query.get("participant") });
document.title = `${app.about.title} · hke`;
