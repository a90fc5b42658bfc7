// The history of a tree's edits, any of which can be taken back.
import { openDialog } from "../dialogs.js";
import { arrange, h } from "../dom.js";
import { ANONYMOUS } from "../person.js";

const PAGE = 200;
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function editHistory(app, store) {
  let undoing = Promise.resolve();
  const read = () => app.server.settled().then(() => app.server.call("history", { owner: store.owner }));
  const takeBack = ({ edits }) => store.edit(store.tree, "withdraw", { edits });

  function line(entry) {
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
      show(false);
      if (!(await takeBack(entry))) show(true);
    }
    show(entry.stands);
    return element;
  }

  return {
    async open() {
      const { entries } = await read();
      const list = h("ul");
      const more = h("button.more", { onclick: showMore }, "Show earlier edits");
      const none =
        !entries.length && h("p.placeholder.muted", {}, "Names and other edits will be listed here.");
      function showMore() {
        const count = list.children.length;
        arrange(list, [...list.children, ...entries.slice(count, count + PAGE).map(line)]);
        more.hidden = list.children.length === entries.length;
      }
      showMore();
      openDialog(app.root, "history", "History", h("div.scroll", {}, none, list, more));
    },

    /** Takes back the person's own last edit; one more with each call, however quickly they come. */
    undo() {
      undoing = undoing.then(() =>
        app.attempt(async () => {
          const entry = (await read()).entries.find(({ stands, author }) => stands && author === app.person);
          if (!entry) app.notify("You have no edit to undo.");
          else if (await takeBack(entry)) app.notify(`Undone: ${entry.words}`);
        }),
      );
    },
  };
}
