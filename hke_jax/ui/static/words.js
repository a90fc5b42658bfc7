// Numbers and names as they read in a sentence.

export const number = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
/** What a model believes is never certain. */
export const chance = (share) => percent(Math.min(share, 0.99));
export const quoted = (name) => `“${name}”`;

/** The interval is rounded outwards, so that it never claims more than the audit found. */
export const auditWords = ({ value, low, high }) =>
  `${Math.round(value)}% right (${Math.floor(low)} to ${Math.ceil(high)}%)`;

/** A label's names, as they are typed. */
export const pathWords = (names) => names.join(" > ");

/** For comparing what was typed with a name. */
export const folded = (text) => text.normalize("NFKC").toLowerCase().trim();
