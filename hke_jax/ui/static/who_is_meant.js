// Asking about a name that may, or may not, mean someone who is known.
import { askWhich } from "./dialogs.js";
import { quoted } from "./words.js";

/**
 * Resolves to the person, or to null if that was left open. `being` is "I am" or "It is".
 * With `trustsFormer`, a name that was changed leads to its person without a question.
 */
export async function whoIsMeant(app, name, being, { trustsFormer } = {}) {
  const { person, is_former: isFormer, lookalikes } = await app.server.call("whois", { name });
  const ask = (text, known, other) =>
    askWhich(app.root, {
      title: "The same person?",
      text,
      choices: [...known.map((each) => [`${being} ${each}`, each]), other],
    });
  if (isFormer && !trustsFormer)
    return ask(`${quoted(name)} is a former name of ${quoted(person)}.`, [person], ["Use another name", null]);
  if (!lookalikes.length) return person;
  const text = `${quoted(person)} differs from ${lookalikes.map(quoted).join(" and ")} only in case or spacing.`;
  return ask(text, lookalikes, [`${being} someone else`, person]);
}
