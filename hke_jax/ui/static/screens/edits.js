// The edits that a person makes between answers, so that Undo can take them back in their turn.

const KEPT = 100;

/** Each is `{ edits, words, question, item? }`, and is noted with the reply that it came after. A reload keeps them. */
export function editTrail(app) {
  const key = `trail:${app.person}`;
  const read = () => app.tab.get(key) ?? [];
  const latest = (lastReply) => read().findLast(({ after }) => after === lastReply);
  return {
    latest,
    add: (lastReply, edit) => app.tab.set(key, [...read(), { ...edit, after: lastReply }].slice(-KEPT)),
    remove: ({ edits }) =>
      app.tab.set(
        key,
        read().filter((each) => each.edits[0] !== edits[0]),
      ),
  };
}
