// Undo and Redo: of marks on the unsent screen, of edits, and of answers.
import { quoted } from "../words.js";
import { pathOf } from "./completion.js";
import { trailOf } from "./trail.js";

/**
 * `view` is the part of `screensView` that this needs. Its `answerWords()` describe the answer that was taken
 * back from the screen on show, and `changed()` is called after each step.
 */
export function undoing(app, view) {
  const [{ server }, trail] = [app, trailOf(app)];
  const here = () => ({ after: view.state().last_reply, question: view.state().question?.id });
  const refuse = () => app.notify("Nothing was changed: that must wait until the server is back.");
  let editing = null;

  /** Each press is one step, however quickly they come. None is saved up for a server that is away. */
  function inTurn(action) {
    const [outages, isQueued] = [server.outages(), view.turns.isWaiting()];
    if (isQueued && server.isAway()) return refuse();
    view.turns.add(async () => {
      if (isQueued && outages !== server.outages()) return refuse();
      if (!server.isAway()) await editing;
      await action(view.state());
      view.changed();
    });
  }

  async function undo(state) {
    const step = trail.toUndo(state);
    if (!step && !state.last_reply) return app.notify("There is nothing to undo.");
    if (server.isAway() && (!step || step.edits)) return refuse();
    if (!step) {
      await view.show(() => view.sendInFocus("take_back", { reply: state.last_reply }));
      return app.notify(`Undone: ${view.answerWords()}`);
    }
    if (step.edits && !(await view.send("take_back_edits", { edits: step.edits })).stood) {
      trail.forget(step);
      return app.notify(`That was undone already: ${step.words}`);
    }
    await arrive(step, 0);
    trail.noteUndone({ ...step, ...here() });
    app.notify(`Undone: ${step.words}`);
  }

  async function redo(state) {
    const step = trail.toRedo(state);
    if (!step && !state.question?.earlier) return app.notify("There is nothing to redo.");
    if (server.isAway() && (!step || step.edits)) return refuse();
    if (!step) {
      const words = view.answerWords();
      await view.show(() => view.sendInFocus("put_back", { question: state.question.id }));
      return app.notify(`Redone: ${words}`);
    }
    const redone = { ...step, ...here(), edits: step.edits && (await view.send(...step.request)).edits };
    await arrive(step, 1);
    trail.noteRedone(redone);
    app.notify(`Redone: ${step.words}`);
  }

  /** Shows the screen as it was before the step, on side 0, or after it. */
  async function arrive({ drafts, edits, question, keepsScreen }, side) {
    if (drafts && question === here().question) view.setDraft(drafts[side]);
    if (edits) await view.show(() => view.current(keepsScreen || !side ? question : null));
  }

  return {
    undo: () => inTurn(undo),
    redo: () => inTurn(redo),
    canUndo: () => Boolean(view.state().last_reply || trail.toUndo(view.state())),
    canRedo: () => Boolean(view.state().question?.earlier || trail.toRedo(view.state())),
    noteDraft: (words, drafts) => trail.add({ words, drafts, ...here() }),
    noteSent: trail.noteSent,

    /** Makes an edit that can be undone. `step` has its `words`. Resolves to whether anything changed. */
    edit(request, step) {
      const place = here();
      const made = view.send(...request).then(({ edits, twin }) => {
        if (twin) app.warn(`Nothing was changed: there is ${quoted(pathOf(twin))} already.`);
        if (!edits.length) return false;
        trail.add({ ...step, ...place, request, edits });
        view.changed();
        app.notify(step.words);
        return true;
      });
      editing = made.catch(() => {});
      return made;
    },
  };
}
