// Who is answering.
import { askName } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

export const ANONYMOUS = "anonymous";

/**
 * The button that shows and changes `app.person`. A tab keeps its own name through a reload, and a new tab
 * starts from the last one given. `start` resolves once there is a name.
 */
export function personButton(app, given, onchange) {
  const { about, root, tab, browser } = app;
  const element = h("button.person", { title: "Change who is answering", onclick: change });

  function become(name) {
    app.person = name;
    fill(element, icon("person"), h("span", {}, name === ANONYMOUS ? "Your name" : name));
  }

  async function ask() {
    const name = await askName(root, {
      title: "Who is answering?",
      text: "Your answers are kept under this name. Give the same one to go on where you stopped.",
      label: "Your name",
      action: "Start",
      value: app.person === ANONYMOUS ? "" : app.person,
      known: about.people,
    });
    if (name) for (const memory of [tab, browser]) memory.set("person", name);
    return name;
  }

  async function change() {
    const name = await ask();
    if (!name) return;
    become(name);
    onchange();
  }

  async function start() {
    const recalled = tab.get("person") ?? browser.get("person");
    if (recalled) tab.set("person", recalled);
    const hasCompany = about.needs_name || about.people.some((name) => name !== ANONYMOUS);
    let name = given || recalled || (!hasCompany && ANONYMOUS);
    while (!name) name = await ask();
    become(name);
  }

  return { element, start };
}
