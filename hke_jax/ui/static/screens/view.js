// The view in which a person answers: it shows the server's screens in turn, and sends what is done on them.
import { clipPlayer, releaseClips } from "../clips.js";
import { fill, h, keyButton, write } from "../dom.js";
import { isClip, shapeOf } from "../items.js";
import { runKey } from "../keyboard.js";
import { boards } from "../kinds/all.js";
import { quoted } from "../words.js";
import { zoom } from "../zoom.js";
import { pathOf } from "./completion.js";
import { draftsOf } from "./drafts.js";
import { ending, isSpent } from "./ending.js";
import { focusLine } from "./focus.js";
import { pictureStore } from "./pictures.js";
import { progressLine } from "./progress.js";
import { takeTurns } from "./turns.js";
import { undoing } from "./undoing.js";

/**
 * `focus` narrows the screens to an audit, or to the branch that is called `branch`.
 *
 * A kind's script gives `board(app, question, views, host, before)`, which acts through `host`. `before` is its
 * last board, if the same question is drawn again. It returns `{ title, hint, element, buttons, keydown(event) }`,
 * and may also have
 * - `draw()` and `showGroup()`, which show its draft and `question.group` anew, and `inZoom`, as `zoom` takes it;
 * - `earlierWords`, which say what `question.earlier` said, an answer that was taken back;
 * - `takesLetters`, if letters are typed on it, and `goesOnWithoutItem`, if it outlasts a leave-out.
 */
export function screensView(app, focus = {}, branch = "") {
  const { about, server } = app;
  let { person } = app;
  let state = { question: null, last_reply: null };
  let [board, zoomed, draft] = [null, null, null];
  let isClosed = false;

  const send = (name, body) => server.send(name, { person, ...body });
  const sendInFocus = (name, body) => send(name, { focus, ...body });
  const current = (wanted) => server.settled().then(() => server.call("screen", { person, focus, wanted }));

  const [title, hint] = [h("h1", { dir: "auto" }), h("p.hint", { dir: "auto" })];
  const [stage, actions, answers] = [h("div.screen"), h("div.actions"), h("div.answers")];
  const [progress, narrowing] = [progressLine(app, focus), focusLine(app, focus, branch)];
  const element = h(
    "section.questions",
    { "data-shape": shapeOf(app) },
    narrowing.element,
    h("header", {}, title, hint),
    stage,
    actions,
    progress.element,
  );
  const [turns, drafts, pictures] = [takeTurns(app, element), draftsOf(app, focus), pictureStore(app)];
  const clips =
    isClip(app) && clipPlayer(stage, (isPlaying) => write(play.firstChild, isPlaying ? "Stop" : "Play all"));
  const steps = undoing(app, {
    state: () => state,
    answerWords: () =>
      state.question?.earlier?.answer === null
        ? "Skipped this screen"
        : (board?.earlierWords ?? "Your last answer"),
    show: showResult,
    changed: drawButtons,
    ...{ turns, send, sendInFocus, current, setDraft },
  });

  // Each has a letter, and another key for a board on which letters are typed.
  const commands = [
    ["Undo", "U", "Ctrl+Z", steps.undo],
    ["Redo", "R", "Ctrl+Y", steps.redo],
    ["Skip", "S", "-", () => answer(null)],
    ...(clips ? [["Play all", "P", ",", clips.playAllOrStop]] : []),
  ];
  const buttons = commands.map(([label, letter, , run]) => keyButton("button", label, letter, run));
  const [undo, redo, skip, play] = buttons;
  const keysAt = (column) =>
    Object.fromEntries(commands.map((each) => [each[column].toLowerCase(), each[3]]));
  const letterKeys = { ...keysAt(1), z: () => zoomTo(0) };
  const otherKeys = { ...keysAt(2), ...clips.keys };
  fill(actions, buttons, answers);

  const host = {
    answer,
    zoom: zoomTo,
    mayMark: turns.mayMark,
    mayAnswer: turns.mayAnswer,
    hold: turns.hold,
    play: clips.play,
    draft: () => draft,
    changeDraft,
    ...(!about.guest && {
      leaveOut,
      details: (label) => server.call("label_details", { person, label }),
    }),
    // A new name would change the labels that an audit is measuring.
    ...(!about.guest && !focus.audit && { name, rename }),
  };

  /** `request` resolves to the state to show. The clips stop first, and come back if it fails. */
  async function showResult(request) {
    releaseClips(stage);
    let next = state;
    try {
      next = await request();
    } finally {
      await show(next);
    }
  }

  const change = (request) => turns.add(() => showResult(request));

  /** Returns whether the screen took the answer. Null is a skip. `more` goes into the reply. */
  function answer(given, unsure = [], more = {}) {
    const { question } = state;
    if (!question || !(given === null ? turns.mayMark() : turns.mayAnswer())) return false;
    const reply = { question: question.id, answer: given, unsure, seconds: turns.secondsShown(), ...more };
    app.tab.remove("visit");
    zoomed?.close();
    app.clearNotices();
    change(async () => {
      const next = await sendInFocus("reply", reply);
      drafts.remove(question);
      steps.noteSent(question.id);
      if (next.dropped) reportDropped(next.dropped);
      return next;
    });
    return true;
  }

  function reportDropped({ rival }) {
    if (!rival) return app.warn("That answer was not saved: the screen was no longer open.");
    const again = () => change(() => sendInFocus("take_back", { reply: rival }));
    app.warn("That answer was not saved: you had answered this screen in another tab.", [
      "Answer again",
      again,
    ]);
  }

  function setDraft(value) {
    drafts.set(state.question, { value: (draft = value), seconds: turns.secondsShown() });
    board.draw();
  }

  /** Returns whether the screen took the change, which `words` describe. */
  function changeDraft(value, words) {
    if (!turns.mayMark()) return false;
    steps.noteDraft(words, [draft, value]);
    turns.noteMarked();
    setDraft(value);
    drawButtons();
    return true;
  }

  function leaveOut(position) {
    if (!turns.mayMark()) return;
    const [{ id, items }, keepsScreen] = [state.question, board.goesOnWithoutItem];
    const words = `Left out ${quoted(items[position].name)}`;
    change(async () => {
      await steps.edit(["leave_out_item", { item: items[position].id }], { words, keepsScreen });
      return current(keepsScreen ? id : null);
    });
  }

  /** The screen does not wait for a name. With an empty `label`, the group loses its own. */
  function name(examples, label, merge) {
    const [{ question }, shown] = [state, state.question.group];
    const words = label.length ? `Named the group ${quoted(pathOf(label))}` : "Removed the group’s name";
    showGroup(question, label);
    turns.noteMarked();
    app.attempt(async () => {
      try {
        await steps.edit(["name_examples", { examples, label, shown, merge }], { words, keepsScreen: true });
      } finally {
        // The name may have been refused, or may stand under others.
        const { group } = await server.call("news", { person, focus, examples });
        if (question.group === label) showGroup(question, group);
      }
    });
  }

  function showGroup(question, label) {
    question.group = label;
    if (question === state.question) board.showGroup?.();
  }

  /** `renamed` is the draft with the new name in it. */
  function rename(label, { name, merge }, renamed) {
    const words = `${merge ? "Merged" : "Renamed"} ${quoted(label.at(-1))} ${merge ? "into" : "to"} ${quoted(name)}`;
    change(async () => {
      const step = { words, drafts: [draft, renamed], keepsScreen: true };
      if (await steps.edit(["rename_label", { label, name, merge }], step)) setDraft(renamed);
      return current(state.question.id);
    });
  }

  function zoomTo(position) {
    if (state.question) zoomed = zoom(app, state.question.items, position, board.inZoom);
  }

  async function show(next) {
    const { question } = next;
    const views = question && (await pictures.take(question.items));
    // The server learns that a file is damaged only now, and then has another screen.
    const other = !question?.earlier && views?.some((view) => view.matches(".broken")) && (await current());
    if (other && other.question?.id !== question.id) return show(other);
    if (isClosed) return views && releaseClips(h("div", {}, views));

    const [isNew, kept] = [question?.id !== state.question?.id, question && drafts.get(question)];
    if (isNew) turns.noteShown(question?.reading ?? 0, (kept ?? question?.earlier)?.seconds ?? 0);
    drafts.noteShown(question);
    [state, draft] = [next, kept?.value ?? null];
    board = question && boards[question.kind](app, question, views, host, isNew ? null : board);
    write(title, board?.title ?? "");
    write(hint, board?.hint ?? "");
    // Elements that are new have not been scrolled.
    fill(stage, board?.element ?? ending(app, focus, next));
    fill(answers, board?.buttons ?? []);
    if (isNew) element.scrollTop = 0;
    element.dataset.kind = question?.kind ?? "";
    element.dataset.question = question?.id ?? "";
    drawButtons();
    if (!next.person) return;
    progress.showTally(next);
    showNews(next);
  }

  function drawButtons() {
    [undo.disabled, redo.disabled, skip.hidden] = [!steps.canUndo(), !steps.canRedo(), !board];
    buttons.forEach((each, row) => write(each.lastChild, commands[row][board?.takesLetters ? 2 : 1]));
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
    if (isClosed || asked !== state || turns.isWaiting()) return;
    if (examples.length && news.group !== null) showGroup(question, news.group);
    showNews(news);
    const hasChanged = news.model_ready !== state.model_ready || news.budget !== state.budget;
    const mayGoOn = hasChanged || (news.upcoming.length > 0 && !isSpent(app, focus, state));
    if (!state.question && mayGoOn) change(current);
    else if (news.budget !== state.budget) progress.showTally(Object.assign(state, { budget: news.budget }));
  }

  function close() {
    isClosed = true;
    releaseClips(stage);
  }

  const keydown = (event) =>
    board?.keydown(event) || runKey(board?.takesLetters ? otherKeys : { ...letterKeys, ...otherKeys }, event);

  change(() => current(drafts.open()));
  return { element, poll, close, keydown };
}
