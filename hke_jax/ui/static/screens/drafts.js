// What a person has marked or labelled on a screen that is not sent yet. The browser keeps it.

/** A draft is `{ value, seconds }`. Its `value` is whatever the screen's board makes of it. */
export function draftsOf(app, focus) {
  // A study that was restored from a copy may give an id out again.
  const key = ({ id, items }) => `draft:${id}:${items.map((item) => item.id)}`;
  const openKey = `drafted:${JSON.stringify(focus)}`;
  const get = (question) => app.browser.get(key(question));
  const noteShown = (question) => app.tab.set(openKey, question && get(question) && question.id);
  return {
    get,
    noteShown,
    set: (question, draft) => (app.browser.set(key(question), draft), noteShown(question)),
    remove: (question) => app.browser.remove(key(question)),

    /** The question that was on show with a draft, which a reload must bring back. */
    open: () => app.tab.get(openKey),
  };
}
