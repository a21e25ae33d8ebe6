// Giving keys and buttons their actions, so that a slip of the hand does no harm.
import { byId, setText } from "../dom.js";

const KEY_NAMES = { ArrowUp: "↑", ArrowDown: "↓", PageUp: "Page Up", PageDown: "Page Down" };
// Only these act again while their key is held down. Any other would pass images that nobody has looked at.
const REPEATING = ["previous", "next"];
// A double click on one of these would take away twice as much as was meant.
const ONCE_ONLY = "#undo, #delete";
// In milliseconds, and in CSS pixels.
const DOUBLE_CLICK = 500;
const SAME_SPOT = 20;

// Beside each button, the first key that does the same.
export function showKeys(keys) {
  for (const hint of byId("keys").querySelectorAll("kbd")) {
    const key = Object.keys(keys).find((own) => keys[own] === hint.parentElement.id);
    if (key) setText(hint, key.replace(/\w+$/, (last) => KEY_NAMES[last] ?? last));
  }
}

export function connect(actions, editor) {
  for (const [name, action] of Object.entries(actions)) byId(name)?.addEventListener("click", action);
  for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", () => editor.focus());
  guardClicks();

  document.addEventListener("keydown", (event) => {
    // An input method uses these same keys to choose its text. Safari marks that only by the code 229.
    if (event.isComposing || event.keyCode === 229 || document.querySelector("dialog[open]")) return;
    if (["Enter", " "].includes(event.key) && event.target.matches("button:not(dialog *), a")) return;
    const name = { ...editor.keys(), "Ctrl K": "list", Escape: "leave" }[nameOf(event)];
    if (!name) {
      // Typing belongs in the field, wherever the last click has left the focus.
      const isTyping = event.ctrlKey || event.metaKey ? /^[avz]$/.test(event.key) : /^(.|Backspace|Delete|Dead)$/u.test(event.key);
      if (isTyping && !event.target.matches("textarea")) editor.focus();
      return;
    }
    event.preventDefault();
    if (!event.repeat || REPEATING.includes(name)) actions[name](event);
  });

  // A phone's keyboard may give its Enter no key's name.
  document.addEventListener("beforeinput", (event) => {
    if (event.inputType !== "insertLineBreak" || !event.target.matches("textarea")) return;
    event.preventDefault();
    actions[editor.keys().Enter](event);
  });
}

function nameOf(event) {
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift"];
  return [...held.filter(Boolean), event.key.length === 1 ? event.key.toUpperCase() : event.key].join(" ");
}

// The second half of a double click was not aimed at whatever its first half has brought beneath the pointer.
function guardClicks() {
  let last = null;

  function isSlip(event) {
    if (!last || !event.detail) return false;
    const button = event.target.closest("button");
    if (button === last.button && !button.matches(ONCE_ONLY)) return false;
    // A browser may count a mouse's clicks and not a finger's taps.
    const isSecond = event.detail === 2 || event.timeStamp - last.moment < DOUBLE_CLICK;
    return isSecond && Math.hypot(event.clientX - last.x, event.clientY - last.y) < SAME_SPOT;
  }

  document.addEventListener("keydown", () => (last = null), true);
  document.addEventListener("mousedown", (event) => {
    // The field keeps its cursor, and a phone its keyboard.
    if (isSlip(event) || event.target.closest("button:not(dialog *)")) event.preventDefault();
  }, true);
  document.addEventListener("click", (event) => {
    if (isSlip(event)) {
      event.preventDefault();
      return event.stopPropagation();
    }
    const button = event.target.closest("button");
    last = button && event.detail ? { button, x: event.clientX, y: event.clientY, moment: event.timeStamp } : null;
  }, true);
}
