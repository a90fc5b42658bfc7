// The links that the owner gives out.
import { copyField } from "./copying.js";
import { askName, askWhich, openDialog } from "./dialogs.js";
import { fill, h, write } from "./dom.js";
import { whoIsMeant } from "./who_is_meant.js";
import { plural } from "./words.js";

const LOCAL = /^(localhost|127\.[\d.]+|\[::1\])$/;
const POLL_MS = 4000;
const FIELDS = {
  parameter: ["Id parameter", "The part of the address that holds each visitor’s id, such as PROLIFIC_PID."],
  screens: ["Screens", "The link ends after so many answers.", { type: "number", min: 1 }],
  code: ["Completion code", "Shown at the end."],
  return_to: ["Completion address", "Offered at the end. {id} stands for the person’s id.", { type: "url" }],
};

/** A notebook has no address to give out, so there it stays hidden. */
export function linksPanel(app) {
  const { root, server } = app;
  const [list, remark] = [h("ul"), h("p.remark", { hidden: true })];
  const opener = h("button", { onclick: () => editTerms({ person: null, terms: {} }) }, "Make an open link");
  const element = h(
    "section.links",
    { hidden: !app.link.base },
    h("h2", {}, "Links"),
    h("p.muted", {}, "A link can answer, undo and see its own count. Your own address does everything: keep it."),
    remark,
    list,
    h("div.buttons", {}, h("button", { onclick: () => app.attempt(invite) }, "Make a personal link"), opener),
  );
  let shown = "";
  let due = Infinity;

  /** New counts alone leave the rows in place, with any focus or selection in them. */
  async function load() {
    due = performance.now() + POLL_MS;
    const { links, public: proxy } = await server.call("links", {});
    const base = proxy || app.link.base;
    const now = JSON.stringify(links.map(({ id, person, made_for, terms }) => [id, person, made_for, terms]));
    if (now !== shown) fill(list, ...links.map((link) => row(link, base)));
    shown = now;
    for (const [index, facts] of list.querySelectorAll(".summary").entries()) write(facts, inWords(links[index]));
    opener.hidden = links.some(({ person }) => person === null);
    remark.hidden = !links.length || !LOCAL.test(new URL(base).hostname);
    write(remark, "Only this computer can open these. For others, give hke ask --host or --address.");
  }

  function row(link, base) {
    const title = link.made_for ? `${link.person}, made for ${link.made_for}` : (link.person ?? "Open link");
    return h(
      "li",
      {},
      h("div", {}, h("strong", { dir: "auto" }, title), h("span.muted.summary")),
      copyField(link.person === null ? title : `Link of ${title}`, `${base}#token=${link.token}`),
      h(
        "div.buttons",
        {},
        h("button", { onclick: () => editTerms(link) }, "Change"),
        h("button", { onclick: () => app.attempt(() => withdraw(link)) }, "Withdraw"),
      ),
    );
  }

  async function invite() {
    const typed = await askName(root, {
      title: "A personal link",
      text: "Whoever opens it answers under this name.",
      label: "Their name",
      action: "Make",
    });
    const name = typed && (await whoIsMeant(app, typed, "It is"));
    if (!name) return;
    const { links } = await server.call("links", {});
    if (links.some((link) => link.person === name)) app.notify(`${name} has a link already.`);
    else await server.call("make_link", { name });
    await load();
  }

  function editTerms({ id, person, terms }) {
    const keys = Object.keys(FIELDS).filter((key) => person === null || key !== "parameter");
    const field = (key, index) => {
      const [title, help, traits] = FIELDS[key];
      const input = h("input", { name: key, value: terms[key], autofocus: !index, ...traits });
      return h("label", {}, h("span", {}, title), input, h("small.muted", {}, help));
    };

    async function save() {
      const given = Object.fromEntries(new FormData(form));
      const terms = { ...given, screens: Number(given.screens) || null };
      await (id ? server.call("change_link", { link: id, terms }) : server.call("make_link", { name: null, terms }));
      dialog.close();
      await load();
    }

    const onsubmit = (event) => (event.preventDefault(), app.attempt(save));
    const intro = person === null ? "Each visitor becomes a new person. " : "";
    const form = h(
      "form.scroll",
      { onsubmit },
      h("p.muted", {}, `${intro}Any of these can stay empty, and can change later.`),
      keys.map(field),
      h("button.primary", {}, id ? "Save" : "Make"),
    );
    const dialog = openDialog(root, "settings", person === null ? "The open link" : `Link of ${person}`, form);
  }

  async function withdraw({ id, person }) {
    const isSure = await askWhich(root, {
      title: "Withdraw this link?",
      text: `It stops at once and for good, for ${person ?? "all its visitors"}. Their answers stay.`,
      choices: [
        ["Withdraw", true],
        ["Keep it", false],
      ],
    });
    if (!isSure) return;
    await server.call("withdraw_link", { link: id });
    await load();
  }

  const refresh = () => element.hidden || app.attempt(load);
  refresh();
  return { element, refresh, poll: () => performance.now() >= due && load() };
}

function inWords({ person, answered, visitors, terms: { parameter, screens } }) {
  const facts = [
    person === null ? plural(visitors, "visitor") : plural(answered, "answer"),
    parameter && `id from ${parameter}`,
    screens && `ends after ${plural(screens, "screen")}`,
  ];
  return facts.filter(Boolean).join(" · ");
}
