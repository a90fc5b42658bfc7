// Who is answering.
import { askName, askWhich, nameForm } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { whoIsMeant } from "./who_is_meant.js";

export const ANONYMOUS = "anonymous";
const ASKING = {
  title: "Who is answering?",
  text: "Your answers are kept under this name. Give the same one to go on where you stopped.",
  label: "Your name",
  action: "Start",
};

const label = (name) => [icon("person"), h("small", {}, "Answering as"), h("span", { dir: "auto" }, name)];

/**
 * The button that shows and changes `app.person`. A tab keeps its own name through a reload, and a new tab
 * starts from the last one given. `start` looks for a name, and `nameView` asks where it found none.
 * `follow` takes one that the owner has changed, which `catchUp` asks for.
 * `onperson` puts each name where `given` came from.
 */
export function personButton(app, given, onperson, onchange) {
  const { about, root, server, tab, browser } = app;
  const element = h("button.person", { title: "Change who is answering", hidden: true, onclick: () => app.attempt(change) });
  app.person = "";

  function become(name) {
    app.person = name;
    element.hidden = false;
    element.ariaLabel = name;
    fill(element, label(name));
    tab.set("person", name);
    onperson(name);
  }

  const follow = (name) => name === app.person || become(name);

  async function catchUp() {
    const name = app.person;
    if (!name) return;
    const { person } = await server.call("present_name", { name });
    if (name === app.person) follow(person);
  }

  async function take(typed, then) {
    const name = typed && (await whoIsMeant(app, typed, "I am"));
    if (!name) return;
    browser.set("person", name);
    become(name);
    then();
  }

  async function change() {
    const { people: known } = await server.call("about", {});
    await take(await askName(root, { ...ASKING, known }), onchange);
  }

  /** It is no dialog, so that the other views stay within reach. */
  function nameView(then) {
    const form = nameForm({ ...ASKING, known: about.people }, (typed) => app.attempt(() => take(typed, then)));
    const element = h("section.name-view", {}, h("h2", {}, ASKING.title), ...form);
    queueMicrotask(() => element.querySelector("input").focus());
    return { element, poll() {} };
  }

  async function start() {
    const recalled = tab.get("person") ?? browser.get("person");
    const hasCompany = about.needs_name || about.people.some((name) => name !== ANONYMOUS);
    const isNew = given && given !== tab.get("person");
    const name = isNew
      ? await app.attempt(() => whoIsMeant(app, given, "I am", { trustsFormer: true }))
      : recalled || (!hasCompany && ANONYMOUS);
    if (name) become(name);
  }

  return { element, start, nameView, follow, catchUp };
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
