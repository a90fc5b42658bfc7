// The entry point in a browser tab: talks to `hke ask` over HTTP.
import { mount } from "./app.js";
import { sleep } from "./dom.js";

const RETRY_MS = 500;
const query = new URLSearchParams(location.search);
const address = (path) => `${path}?${new URLSearchParams({ token: query.get("token") })}`;

// Every call may be sent twice without harm, so one that gets no reply is sent until it does.
async function call(name, body) {
  for (;;) {
    let reply;
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(address(`api/${name}`), {
        method: "POST",
        headers,
        body: JSON.stringify(body),
      });
      if (response.status === 403)
        reply = { error: "This address has expired; open the one that hke ask printed." };
      else if (response.status === 500) reply = { error: "The server failed; its terminal says why." };
      else reply = await response.json();
    } catch {
      document.body.classList.add("offline");
      await sleep(RETRY_MS);
      continue;
    }
    document.body.classList.remove("offline");
    if (reply.error) throw new Error(reply.error);
    return reply;
  }
}

const link = { call, media: async (item, size) => address(`items/${item}/${size}`) };
const app = await mount(document.body, link, { keys: document, person: query.get("participant") });
document.title = `${app.about.title} · hke`;
