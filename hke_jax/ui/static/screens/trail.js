// What a person has done between answers, so that Undo and Redo can go through it in turn.

const KEPT = 100;

/**
 * A step is `{ words, question, after }`, where `after` is the reply before it. A change to the unsent screen
 * also has its `drafts` before and after; an edit has its `request`, and the `edits` that this made.
 * A reload keeps them.
 */
export function trailOf(app) {
  const read = () => app.tab.get(`steps:${app.person}`) ?? { done: [], undone: [] };
  const write = (done, undone) => app.tab.set(`steps:${app.person}`, { done: done.slice(-KEPT), undone });
  const others = (steps, { id }) => steps.filter((each) => each.id !== id);
  return {
    toUndo: ({ last_reply, question }) =>
      read().done.findLast(
        (each) => each.after === last_reply && (each.edits || each.question === question?.id),
      ),
    toRedo: ({ question }) => read().undone.findLast((each) => each.question === question?.id),

    add: (step) => write([...read().done, { ...step, id: Math.random() }], []),
    forget: (step) => write(others(read().done, step), read().undone),
    noteUndone: (step) => write(others(read().done, step), [...read().undone, step]),
    noteRedone: (step) => write([...read().done, step], others(read().undone, step)),

    /** A screen that is sent is taken back whole. */
    noteSent: (question) =>
      write(
        read().done.filter((each) => each.edits || each.question !== question),
        [],
      ),
  };
}
