// The entry point in a notebook: talks to the kernel through the widget's messages.
import { mount } from "./app.js";
import { mediaQueue } from "./media_queue.js";

function linkTo(model) {
  // Every view of a widget hears every reply.
  const view = Math.random();
  const waiting = new Map();
  let sent = 0;

  model.on("msg:custom", (reply, buffers) => {
    waiting.get(reply.id)?.(reply, buffers);
    waiting.delete(reply.id);
  });

  const send = (name, body) =>
    new Promise((resolve, reject) => {
      const id = `${view}:${sent++}`;
      waiting.set(id, ({ result, error, later }, buffers) => {
        if (error !== undefined) reject(Object.assign(new Error(error), { later }));
        else resolve(buffers?.length ? new Blob(buffers, { type: result }) : result);
      });
      model.send({ id, name, arguments: body });
    });

  return { call: send, file: send, media: mediaQueue((item, size) => send("media", { item, size })) };
}

export default {
  render({ model, el }) {
    el.classList.add("hke-widget");
    el.dataset.lmSuppressShortcuts = "true"; // Or JupyterLab takes 1, 2 and 3 to mean a heading.
    // The kernel outlasts a reload, and must not bring back whoever the widget was made for.
    const onperson = (name) => model.get("person") && (model.set("person", name), model.save_changes());
    // Not awaited: the kernel replies only once the cell has finished.
    const mounted = mount(el, linkTo(model), { keys: el, person: model.get("person"), onperson });
    return async () => (await mounted)?.stop();
  },
};
