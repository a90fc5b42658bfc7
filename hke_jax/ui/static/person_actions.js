// What the owner can do about one person.
import { askWhich, openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { iconButton } from "./icons.js";
import { folded, quoted } from "./words.js";

/** A button, whose dialog is made only when it is pressed. `onchange` is called after each change. */
export function personActions(app, { name }, onchange) {
  const { root, server } = app;

  async function open() {
    const { excluded, others, lookalikes, merged, links } = await server.call("person_details", { name });

    /** `action` resolves to what is then said, or to null if nothing was done. */
    function part(title, help, controls, label, action) {
      async function act() {
        const words = await action();
        if (!words) return;
        dialog.close();
        app.notify(words);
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

    const merge = (other) => call("merge_people", { into: other }, `Merged ${name} into ${other}`);

    async function rename() {
      const wanted = to.value.trim();
      const squeezed = (text) => folded(text).replace(/\s/g, "");
      const twin = others.find((each) => squeezed(each) === squeezed(wanted));
      const choices = [[`Merge into ${twin}`, true], twin === wanted ? ["Cancel", null] : ["Only rename", false]];
      const text = `There is someone called ${quoted(twin)} already.`;
      const isSame = twin !== undefined && (await askWhich(root, { title: "The same person?", text, choices }));
      if (isSame === null) return null;
      return isSame ? merge(twin) : call("rename_person", { to: wanted }, `${name} is now ${wanted}`);
    }

    const parts = [
      part("Name", "Their answers, tree, links and open tabs follow.", to, "Rename", rename),
      others.length > 0 &&
        part(
          "The same person as another",
          "The other gets all that is theirs, and is excluded if either was. It can be taken back here.",
          into,
          "Merge",
          () => merge(into.value),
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
