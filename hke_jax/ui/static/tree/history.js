// The history of a tree's edits, any of which can be taken back.
import { openDialog } from "../dialogs.js";
import { arrange, h } from "../dom.js";
import { ANONYMOUS } from "../person.js";
import { plural } from "../words.js";

const PAGE = 200;
const BROUGHT_BACK = "brought back";
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function editHistory(app, store) {
  let undoing = Promise.resolve();
  const inTurn = (action) => (undoing = undoing.then(() => app.attempt(action)));
  const broughtBack = () => app.tab.get(BROUGHT_BACK) ?? [];
  const read = () => app.server.settled().then(() => app.server.call("history", { owner: store.owner }));
  const takeBack = ({ edits }) => store.withdraw(edits);

  function line(entry, catchUp) {
    const by = entry.author && entry.author !== ANONYMOUS ? `${entry.author}, ` : "";
    const button = h("button", { onclick });
    const when = h("span.muted", {}, by + WHEN.format(new Date(entry.time)));
    const element = h("li", {}, h("div", {}, h("span.what", { dir: "auto" }, entry.words), when), button);
    const show = (stands) => {
      element.classList.toggle("withdrawn", !stands);
      button.ariaDisabled = !stands;
      button.textContent = stands ? "Take back" : "Taken back";
    };
    async function onclick() {
      if (button.ariaDisabled === "true") return;
      button.ariaDisabled = true;
      await takeBack(entry);
      await app.attempt(catchUp);
    }
    show(entry.stands);
    return { element, show, id: entry.edits[0] };
  }

  return {
    async open() {
      const { entries } = await read();
      const list = h("ul");
      const more = h("button.more", { onclick: showMore }, "Show earlier edits");
      const none =
        !entries.length && h("p.placeholder.muted", {}, "Names and other edits will be listed here.");
      const lines = [];
      function showMore() {
        lines.push(...entries.slice(lines.length, lines.length + PAGE).map((entry) => line(entry, catchUp)));
        arrange(
          list,
          lines.map(({ element }) => element),
        );
        more.hidden = lines.length === entries.length;
      }
      /** One edit may have taken others with it. */
      async function catchUp() {
        const stands = new Map((await read()).entries.map((entry) => [entry.edits[0], entry.stands]));
        for (const { id, show } of lines) show(stands.get(id));
      }
      showMore();
      openDialog(app.root, "history", "History", h("div.scroll", {}, none, list, more));
    },

    /** Bringing back has no entry of its own, so it is noted with the newest one. */
    noteBroughtBack(items) {
      inTurn(async () => {
        const after = Math.max(0, ...((await read()).entries[0]?.edits ?? []));
        app.tab.set(BROUGHT_BACK, [...broughtBack(), { after, items }]);
      });
    },

    /** Takes back the person's own last edit; one more with each call, however quickly they come. */
    undo() {
      inTurn(async () => {
        const entry = (await read()).entries.find(
          ({ stands, author }) => stands && author === (app.person ?? ""),
        );
        const { after, items } = broughtBack().at(-1) ?? {};
        if (items && after >= (entry?.edits[0] ?? 0)) {
          app.tab.set(BROUGHT_BACK, broughtBack().slice(0, -1));
          const isUndone = await store.edit(store.tree, "leave_out_items", { items });
          if (isUndone) app.notify(`Undone: Brought back ${plural(items.length, "item")}`);
        } else if (!entry) app.notify("You have no edit to undo.");
        else if (await takeBack(entry)) app.notify(`Undone: ${entry.words}`);
      });
    },
  };
}
