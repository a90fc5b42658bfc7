// The view in which a person answers: it shows the server's screens in turn, and sends what is done on them.
import { playInTurn, releaseClips } from "../clips.js";
import { fill, h, keyButton, write } from "../dom.js";
import { isClip, shapeOf } from "../items.js";
import { runKey } from "../keyboard.js";
import { boards } from "../kinds/all.js";
import { quoted } from "../words.js";
import { zoom } from "../zoom.js";
import { editTrail } from "./edits.js";
import { ending, isSpent } from "./ending.js";
import { focusLine } from "./focus.js";
import { pictureStore } from "./pictures.js";
import { progressLine } from "./progress.js";
import { takeTurns } from "./turns.js";

/** `focus` narrows the screens to an audit, or to the branch that is called `branch`. */
export function screensView(app, focus = {}, branch = "") {
  const { about, server } = app;
  let { person } = app;
  let state = { question: null, last_reply: null };
  let board = null;
  let naming = null;
  let isClosed = false;
  // By screen, so that Undo brings a check back as it was sent.
  const marks = new Map();

  const [title, hint] = [h("h1", { dir: "auto" }), h("p.hint", { dir: "auto" })];
  const [stage, answers] = [h("div.screen"), h("div.answers")];
  const keys = { u: undo, s: () => answer(null), z: () => zoomTo(0), p: () => playInTurn(stage) };
  const [undoButton, skipButton] = [
    keyButton("button", "Undo", "U", undo),
    keyButton("button", "Skip", "S", keys.s),
  ];
  const playButton = isClip(app) && keyButton("button", "Play all", "P", keys.p);
  const [progress, narrowing] = [progressLine(app, focus), focusLine(app, focus, branch)];
  const element = h(
    "section.questions",
    { "data-shape": shapeOf(app) },
    narrowing.element,
    h("header", {}, title, hint),
    stage,
    h("div.actions", {}, undoButton, playButton, skipButton, answers),
    progress.element,
  );
  const [turns, trail, pictures] = [takeTurns(app, element), editTrail(app), pictureStore(app)];
  const host = { answer, zoom: zoomTo, isReady: turns.isReady, ...(!about.guest && { leaveOut, name }) };

  const current = (wanted) => server.settled().then(() => server.call("screen", { person, focus, wanted }));
  const marksOf = ({ items }) => {
    const key = items.map(({ id }) => id).join();
    return marks.get(key) ?? marks.set(key, []).get(key);
  };

  /** `request` resolves to the state to show. The clips stop first, and come back if it fails. */
  function change(request) {
    turns.add(async () => {
      releaseClips(stage);
      let next = state;
      try {
        next = await request();
      } finally {
        await show(next);
      }
    });
  }

  /** Returns whether the screen took the answer. Null is a skip. */
  function answer(given, unsure = []) {
    if (!state.question || !turns.isReady()) return false;
    const reply = {
      person,
      focus,
      question: state.question.id,
      answer: given,
      unsure,
      seconds: turns.secondsShown(),
    };
    app.tab.remove("visit");
    change(async () => {
      const next = await server.send("reply", reply);
      if (next.dropped) reportDropped(next.dropped);
      return next;
    });
    return true;
  }

  function reportDropped({ rival }) {
    if (!rival) return app.warn("That answer was not saved: the screen was no longer open.");
    const again = () => change(() => server.send("take_back", { person, focus, reply: rival }));
    app.warn("That answer was not saved: you had answered this screen in another tab.", [
      "Answer again",
      again,
    ]);
  }

  /** Each call takes back one more action, however quickly they come. */
  function undo() {
    change(async () => {
      await naming;
      const { last_reply: reply } = state;
      const edit = trail.latest(reply);
      if (!edit) return reply ? server.send("take_back", { person, focus, reply }) : state;
      await server.send("take_back_edits", { person, edits: edit.edits });
      trail.remove(edit);
      app.notify(`Undone: ${edit.words}`);
      setGone(edit.item, false);
      return current(edit.question);
    });
  }

  async function edit(request, body, note) {
    const [after, question] = [state.last_reply, state.question.id];
    const { edits } = await server.send(request, { person, ...body });
    if (!edits.length) return;
    trail.add(after, { edits, question, ...note });
    undoButton.disabled = false;
    app.notify(note.words);
  }

  /** A screen may go on without the item, so that its marks are not lost. */
  function leaveOut(position) {
    if (!turns.isReady()) return;
    const { id: item, name } = state.question.items[position];
    change(async () => {
      await edit("leave_out_item", { item }, { item, words: `Left out ${quoted(name)}` });
      setGone(item, true);
      return board.goesOnWithoutItem ? state : current();
    });
  }

  function setGone(item, isGone) {
    for (const [key, own] of marks) {
      const position = key.split(",").indexOf(String(item));
      if (position >= 0) own[position] = isGone ? "gone" : undefined;
    }
  }

  /** The screen does not wait for a name, but an undo does. */
  function name(examples, name) {
    const words = name.trim() ? `Named the group ${quoted(name.trim())}` : "Removed the group’s name";
    const [shown, label] = [state.question.group, name.trim() ? [name.trim()] : []];
    state.question.group = label;
    naming = app.attempt(() => edit("name_examples", { examples, label, shown }, { words }));
  }

  function zoomTo(position) {
    if (state.question) zoom(app, state.question.items, position);
  }

  async function show(next) {
    const { question } = next;
    const views = question && (await pictures.take(question.items));
    // The server learns that a file is damaged only now, and then has another screen.
    const other = views?.some((view) => view.matches(".broken")) && (await current());
    if (other && other.question?.id !== question.id) return show(other);
    if (isClosed) return views && releaseClips(h("div", {}, views));

    if (question?.id !== state.question?.id) turns.noteShown();
    state = next;
    board = question && boards[question.kind](app, question, views, host, marksOf(question));
    write(title, board?.title ?? "");
    write(hint, board?.hint ?? "");
    // Elements that are new have not been scrolled.
    fill(stage, board?.element ?? ending(app, focus, next));
    fill(answers, board?.buttons ?? []);
    element.scrollTop = 0;
    element.dataset.kind = question?.kind ?? "";
    element.dataset.question = question?.id ?? "";
    skipButton.hidden = !question;
    undoButton.disabled = !next.last_reply && !trail.latest(null);
    if (!next.person) return;
    progress.showTally(next);
    showNews(next);
  }

  function showNews(news) {
    app.follow((person = news.person));
    pictures.prefetch(news.upcoming);
    progress.showNews(news);
    narrowing.show(news);
  }

  async function poll() {
    const asked = state;
    const { question } = state;
    // Just after a start, a check may show before the tree has been read.
    const examples = question?.group === null ? question.items.slice(0, question.examples) : [];
    const news = await server.call("news", { person, focus, examples: examples.map(({ id }) => id) });
    if (isClosed || asked !== state || !turns.isReady()) return;
    if (examples.length) board.showGroup?.((question.group = news.group) && (news.group.at(-1) ?? ""));
    showNews(news);
    const mayGoOn =
      news.model_ready !== state.model_ready || (news.upcoming.length > 0 && !isSpent(app, focus, state));
    if (!state.question && mayGoOn) change(current);
  }

  function close() {
    isClosed = true;
    releaseClips(stage);
  }

  change(current);
  return { element, poll, close, keydown: (event) => board?.keydown(event) || runKey(keys, event) };
}
