// The line under a screen's title.
import { quoted } from "../words.js";

/** A study's own question says what makes items alike, also on a screen that asks another. */
export const withCriterion = ({ about: { own_question } }, hint) =>
  own_question ? `${hint} Judge as for ${quoted(own_question)}` : hint;
