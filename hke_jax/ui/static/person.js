// Who is answering.
import { askName, askWhich } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { whoIsMeant } from "./who_is_meant.js";

export const ANONYMOUS = "anonymous";

const label = (name) => [icon("person"), h("small", {}, "Answering as"), h("span", { dir: "auto" }, name)];

/**
 * The button that shows and changes `app.person`. A tab keeps its own name through a reload, and a new tab
 * starts from the last one given. `start` resolves once there is a name, and `follow` takes one that the owner
 * has changed, which `catchUp` asks for. `onperson` puts each name where `given` came from.
 */
export function personButton(app, given, onperson, onchange) {
  const { about, root, server, tab, browser } = app;
  const element = h("button.person", { title: "Change who is answering", onclick: () => app.attempt(change) });

  function become(name) {
    app.person = name;
    element.ariaLabel = name;
    fill(element, label(name));
    tab.set("person", name);
    onperson(name);
  }

  const follow = (name) => name === app.person || become(name);

  async function catchUp() {
    const name = app.person;
    const { person } = await server.call("present_name", { name });
    if (name === app.person) follow(person);
  }

  async function ask() {
    const typed = await askName(root, {
      title: "Who is answering?",
      text: "Your answers are kept under this name. Give the same one to go on where you stopped.",
      label: "Your name",
      action: "Start",
      value: app.person === ANONYMOUS ? "" : app.person,
      known: (await server.call("about", {})).people,
    });
    const name = typed && (await whoIsMeant(app, typed, "I am"));
    if (name) browser.set("person", name);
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
    const hasCompany = about.needs_name || about.people.some((name) => name !== ANONYMOUS);
    const isNew = given && given !== tab.get("person");
    let name = isNew
      ? await app.attempt(() => whoIsMeant(app, given, "I am", { trustsFormer: true }))
      : recalled || (!hasCompany && ANONYMOUS);
    while (!name) name = await app.attempt(ask);
    become(name);
  }

  return { element, start, follow, catchUp };
}

/** The same for a link, whose person only the server decides. */
export function guestLabel(app) {
  const { startAnew } = app.link;
  const element = startAnew ? h("button.person", { title: "Not you?", onclick: leave }) : h("div.person");

  async function leave() {
    const isOther = await askWhich(app.root, {
      title: "Is someone else taking over?",
      text: `The answers so far stay with ${app.person}, who cannot go on in this browser afterwards.`,
      choices: [
        [`Go on as ${app.person}`, false],
        ["Start as a new person", true],
      ],
    });
    if (isOther) app.server.settled().then(startAnew);
  }

  const follow = (name) => name === app.person || fill(element, label((app.person = name)));
  return { element, start: async () => follow(app.about.guest), follow };
}
