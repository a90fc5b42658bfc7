// Saving one of the study's files.
import { h } from "./dom.js";

// Long enough for any browser to have started saving.
const ADDRESS_MS = 60_000;

/** `wanted` has the file's `name`, and for a tree's file its `owner`. */
export async function download(app, wanted) {
  await app.server.settled();
  const href = URL.createObjectURL(await app.link.file("download", wanted));
  h("a", { href, download: wanted.name }).click();
  setTimeout(URL.revokeObjectURL, ADDRESS_MS, href);
}
