// What the owner can do about one person.
import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { iconButton } from "./icons.js";

/** A button, whose dialog is made only when it is pressed. `onchange` is called after each change. */
export function personActions(app, { name }, onchange) {
  const { root, server } = app;

  async function open() {
    const { excluded, others, lookalikes, merged, links } = await server.call("person_details", { name });

    /** `action` resolves to what is then said. */
    function part(title, help, controls, label, action) {
      async function act() {
        const words = await action();
        dialog.close();
        app.notify(words);
        app.follow((await server.call("whois", { name: app.person })).person);
        onchange();
      }
      const onsubmit = (event) => (event.preventDefault(), app.attempt(act));
      const line = h("div.line", {}, controls, h("button", {}, label));
      return h("form", { onsubmit }, h("h3", { dir: "auto" }, title), h("small.muted", {}, help), line);
    }

    const call = (request, body, words) => server.call(request, { name, ...body }).then(() => words);
    const to = h("input", { value: name, required: true, maxlength: 200, dir: "auto", "aria-label": "New name" });
    const option = (value) => h("option", { value, selected: value === lookalikes[0] }, value || "Choose…");
    const into = h("select", { required: true, "aria-label": "Merge into" }, ["", ...others].map(option));

    const parts = [
      part("Name", "Their answers, tree, links and open tabs follow.", to, "Rename", () =>
        call("rename_person", { to: to.value }, `${name} is now ${to.value.trim()}`),
      ),
      others.length > 0 &&
        part(
          "The same person as another",
          "The other gets all that is theirs, and is excluded if either was. It can be taken back here.",
          into,
          "Merge",
          () => call("merge_people", { into: into.value }, `Merged ${name} into ${into.value}`),
        ),
      ...merged.map((other) =>
        part(`${other} was merged in`, "They get back what they had then.", null, "Take the merge back", () =>
          call("separate_person", { name: other }, `${other} has their own answers again`),
        ),
      ),
      excluded
        ? part("Excluded", "Their answers do not count in the common tree.", null, "Include", () =>
            call("include_person", {}, `The answers of ${name} count again`),
          )
        : part("The common tree", "If they are excluded, their answers stay but do not count.", null, "Exclude", () =>
            call("exclude_person", {}, `Excluded ${name}`),
          ),
      app.link.base &&
        links.length > 0 &&
        part("Their link", "It stops at once and for good. Their answers stay.", null, "Withdraw", async () => {
          for (const link of links) await server.call("withdraw_link", { link });
          return `Withdrew the link of ${name}`;
        }),
    ];
    const dialog = openDialog(root, "settings", name, h("div.scroll", {}, parts));
  }

  return iconButton("more", `Rename, merge or exclude ${name}`, () => app.attempt(open));
}
