// Hearing keys, whichever control was last clicked.

/** Calls `onkey(event)` for each plain key press that no field, button or dialog has a use for. */
export function hearKeys(root, target, onkey) {
  target.addEventListener("keydown", (event) => {
    if (target !== document) event.stopPropagation(); // A notebook has its own uses for these keys.
    if (event.target.matches("input, select")) return;
    const presses = ["Enter", " "].includes(event.key);
    if (event.repeat && presses) event.preventDefault();
    if ((event.repeat && !event.key.startsWith("Arrow")) || event.altKey) return;
    if ((event.ctrlKey || event.metaKey) && !["ctrl+z", "ctrl+y"].includes(keyOf(event))) return;
    if (presses && event.target.matches("button")) return;
    if (!root.querySelector("dialog[open]") && onkey(event)) event.preventDefault();
  });
}

/** Gives the focus back to the page, unless a person moved it with the keyboard or is typing. */
export function holdFocus(root) {
  const takeBack = () => root.focus({ preventScroll: true });

  // Space or Enter would press a clicked button again.
  root.addEventListener("mousedown", (event) => {
    if (!event.target.closest("button") || event.target.closest("dialog")) return;
    event.preventDefault();
    takeBack();
  });

  // A player's own controls keep every key to themselves, and their clicks too.
  let isTabbing = false;
  root.addEventListener("keydown", (event) => (isTabbing = event.key === "Tab"));
  root.addEventListener("focusin", ({ target }) => {
    if (target.matches("audio, video") && !isTabbing && !target.closest("dialog")) setTimeout(takeBack);
    isTabbing = false;
  });

  // When the control with the focus is removed, a notebook would hear the next key.
  let last = null;
  root.addEventListener("focusin", ({ target }) => (last = target));
  new MutationObserver(() => {
    if (last && !last.isConnected && document.activeElement === document.body) takeBack();
  }).observe(root, { childList: true, subtree: true });
}

/** The digit on a key, by the key's place too, since some layouts need Shift for a digit; or NaN. */
export const digitOf = ({ key, code }) => Number(/^\d$/.test(key) ? key : code.match(/^Digit(\d)$/)?.[1]);

/** In lower case, such as "a" or "ctrl+z". A letter of another script counts as the Latin one in its place. */
export function keyOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  const isOtherScript = /^\p{L}$/u.test(key) && !/\p{Script=Latin}/u.test(key);
  const plain = ((isOtherScript && code.match(/^Key(\w)$/)?.[1]) || key).toLowerCase();
  return ctrlKey || metaKey ? `ctrl+${plain === "z" && shiftKey ? "y" : plain}` : plain;
}

/** Runs the action that `keys` has for this press, and returns whether there is one. */
export function runKey(keys, event) {
  const action = keys[keyOf(event)];
  action?.(event);
  return Boolean(action);
}
