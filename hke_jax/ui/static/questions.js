// The view in which a person answers.
import { fill, h, iconButton, placeholder, plural } from "./dom.js";
import { isClip, isPicture, present, zoom } from "./items.js";

// The second tap of a double tap would land on the next question.
const DOUBLE_TAP_MS = 300;
// Fetching the next pictures at once would hold up the painting of these.
const PAINT_MS = 80;

export function questionView(app) {
  const { about, link, person } = app;
  let state = { question: null, last_reply: null };
  let shownAt = 0;
  let prefetched = new Map();

  const cards = [0, 1, 2].map(card);
  const board = h(
    "div.cards",
    {},
    cards.map(({ element }) => element),
  );
  const ending = h("div.ending", { hidden: true });
  const count = h("span.count");
  const meter = h("progress", {
    max: about.budget,
    value: 0,
    hidden: !about.budget,
    "aria-label": "Answers given",
  });
  const news = h("p.news", { role: "status" });
  const action = (label, key, run) =>
    h("button", { onclick: (event) => event.detail > 1 || run() }, label, h("kbd", {}, key));
  const undoButton = action("Undo", "U", undo);
  const skipButton = action("Skip", "S", () => choose(null));
  const element = h(
    "section.questions",
    {},
    h("h1", { dir: "auto" }, about.question),
    board,
    ending,
    h("div.actions", {}, undoButton, isClip(app) && action("Play all", "P", playAll), skipButton),
    h("footer", {}, h("div.tally", {}, meter, count), news),
  );

  function card(position) {
    const isAnchor = about.anchored && position === 0;
    const key = position + (about.anchored ? 0 : 1);
    const onclick = (event) => {
      const isBounce = event.pointerType === "touch" && performance.now() - shownAt < DOUBLE_TAP_MS;
      if (!isAnchor && event.detail < 2 && !isBounce) choose(position);
    };
    // A click on a clip belongs to its player.
    const stage = h("div.stage", isClip(app) ? {} : { onclick });
    const main = isAnchor
      ? h("span.anchor", {}, "Reference")
      : h(
          "button.choose",
          { onclick, "aria-label": `Choose ${key}` },
          h("kbd", {}, key),
          h("span", {}, "Choose"),
        );
    const tools = [
      iconButton("zoom", "Zoom (Z)", () => zoom(app, state.question.items, position)),
      iconButton("leave", "Leave this item out", (event) => event.detail > 1 || leaveOut(position)),
    ];
    const selector = isAnchor ? "div.card.reference" : "div.card";
    return { stage, element: h(selector, {}, stage, h("div.tools", {}, main, tools)) };
  }

  /** One change at a time: whatever is pressed before the next question shows is dropped. */
  async function change(request) {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    await app.attempt(async () => show(await request()));
    for (const { element } of cards) element.classList.remove("chosen");
    element.ariaBusy = "false";
  }

  const current = () => link.call("question", { person });

  function choose(choice) {
    if (!state.question) return;
    const seconds = Math.round(performance.now() - shownAt) / 1000;
    change(() => {
      cards[choice]?.element.classList.add("chosen");
      return link.call("answer", { person, question: state.question.id, choice, seconds });
    });
  }

  function undo() {
    if (state.last_reply) change(() => link.call("undo", { person, reply: state.last_reply }));
  }

  function leaveOut(position) {
    const { id: item, name } = state.question.items[position];
    change(async () => {
      await link.call("leave_out", { item });
      app.notify(`Left out ${name}`, () => change(() => link.call("bring_back", { item }).then(current)));
      return current();
    });
  }

  function playAll() {
    const players = [...board.querySelectorAll("audio, video")];
    players.forEach((player, position) => {
      player.pause();
      player.currentTime = 0;
      player.onended = () => {
        player.onended = null;
        players[position + 1]?.play();
      };
    });
    players[0]?.play();
  }

  const cardView = (item) => prefetched.get(item.id) ?? present(app, item, "card");

  function prefetch(items) {
    if (isPicture(app)) prefetched = new Map(items.map((item) => [item.id, cardView(item)]));
  }

  async function show(next) {
    const { question, answered } = next;
    if (question && (question.id !== state.question?.id || board.querySelector(".broken"))) {
      const views = await Promise.all(question.items.map(cardView));
      prefetched.clear();
      // The server learns that a file is damaged only now, and then has another question.
      const other = views.some((view) => view.matches(".broken")) && (await current());
      if (other && other.question?.id !== question.id) return show(other);
      views.forEach((view, position) => fill(cards[position].stage, view));
      shownAt = performance.now();
    }
    state = next;
    element.dataset.question = question?.id ?? "";
    board.hidden = skipButton.hidden = !question;
    ending.hidden = Boolean(question);
    if (!question) showEnding(answered);
    undoButton.disabled = !next.last_reply;
    meter.value = answered;
    fill(
      count,
      about.budget ? `${answered} of ${plural(about.budget, "answer")}` : plural(answered, "answer"),
    );
    showProgress(next);
  }

  function showEnding(answered) {
    for (const { stage } of cards) fill(stage);
    const title =
      about.budget && answered >= about.budget
        ? "That was the last one. Thank you."
        : "No questions are left.";
    const button = h("button.primary", { onclick: () => app.open("Tree") }, "See the tree");
    fill(
      ending,
      placeholder(title, "Every answer is saved. Name the groups in the tree to label the items."),
      button,
    );
  }

  function showProgress({ upcoming, settled, trouble, encoded: [done, total] }) {
    setTimeout(prefetch, PAINT_MS, upcoming);
    const [tone, text] = trouble
      ? ["warning", `The model cannot learn, so questions are random. Answers are saved. ${trouble}`]
      : done < total
        ? ["", `Reading the items: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}`]
        : ["settled", settled ? "The tree has settled: more answers are unlikely to change it." : ""];
    news.dataset.tone = tone;
    if (news.textContent !== text) fill(news, text);
  }

  function keydown({ key, code }) {
    // By the key's place too, since some layouts need Shift for a digit.
    const digit = Number(/^\d$/.test(key) ? key : code.match(/^Digit(\d)$/)?.[1]);
    const position = digit - (about.anchored ? 0 : 1);
    if (digit > 0 && position < 3) return choose(position);
    const zoomIn = () => state.question && zoom(app, state.question.items, 0);
    ({ s: () => choose(null), u: undo, z: zoomIn, p: playAll })[key.toLowerCase()]?.();
  }

  element.dataset.kind = about.item_kind;
  change(current);
  const poll = async () => showProgress(await link.call("progress", { person }));
  return { element, keydown, poll };
}
