// Putting the labelling page together, and giving keys and buttons their actions.
import { byId, setText } from "../dom.js";
import { CropEditor } from "./crop.js";
import { Desk } from "./desk.js";
import { ImageList } from "./list.js";
import { Outbox } from "./outbox.js";
import { Progress } from "./progress.js";
import { showSaving } from "./saving.js";
import { Server } from "./server.js";
import { WholeEditor } from "./whole.js";

const KEY_NAMES = { ArrowUp: "↑", ArrowDown: "↓", PageUp: "Page Up", PageDown: "Page Down" };
// Only these act again while their key is held down. Any other would pass images that nobody has looked at.
const REPEATING = ["previous", "next"];

const say = (message) => setText(byId("notice"), message);

function fail(error) {
  const isStorage = ["QuotaExceededError", "SecurityError"].includes(error?.name);
  if (isStorage) say("This browser will not keep your work, so that was not saved. Allow site data for this address, or free some space.");
  else say(`The page failed: ${error?.message}. Reload it; what you typed is kept.`);
}

window.addEventListener("error", (event) => event.error && fail(event.error));
window.addEventListener("unhandledrejection", (event) => fail(event.reason));

const server = new Server();
server.folder = await server.persist("folder", {}, say);
const outbox = new Outbox(server);
const editor = server.folder.whole ? new WholeEditor(server) : new CropEditor();
const desk = new Desk(server, outbox, new Progress(server, outbox), editor);
const list = new ImageList(server, outbox, (file) => desk.open(file));
showSaving(outbox, (file) => desk.open(file));

const actions = { ...editor.actions, list: () => list.show() };
for (const name of ["label", "empty", "skip", "unreadable", "undo", "swap", "revisit"]) actions[name] = () => desk[name]();
actions.enter = () => (editor.goesOn() ? actions.next() : actions.label());
const keys = { ...editor.keys, "Ctrl K": "list" };

for (const [name, action] of Object.entries(actions)) {
  const button = byId(name);
  // The field keeps its cursor, and a phone its keyboard.
  button?.addEventListener("mousedown", (event) => event.preventDefault());
  button?.addEventListener("click", action);
}
for (const [key, name] of Object.entries(keys)) {
  const hint = byId(name)?.querySelector("kbd");
  if (hint && !hint.textContent) hint.textContent = key.replace(/\w+$/, (last) => KEY_NAMES[last] ?? last);
}

function nameOf(event) {
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift"];
  return [...held.filter(Boolean), event.key.length === 1 ? event.key.toUpperCase() : event.key].join(" ");
}

document.addEventListener("keydown", (event) => {
  // An input method uses these same keys to choose its text. Safari marks that only by the code 229.
  if (event.isComposing || event.keyCode === 229 || byId("all").open) return;
  if (event.key === "Enter" && event.target.matches("button, a")) return;
  const name = keys[nameOf(event)];
  if (!name) {
    // A character belongs in the field, wherever the last click has left the focus.
    const isCharacter = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey;
    if (isCharacter && !event.target.matches("textarea")) editor.focus();
    return;
  }
  event.preventDefault();
  if (!event.repeat || REPEATING.includes(name)) actions[name]();
});

// A phone's keyboard may give its Enter no key's name.
document.addEventListener("beforeinput", (event) => {
  if (event.inputType !== "insertLineBreak" || !event.target.matches("textarea")) return;
  event.preventDefault();
  actions[keys.Enter]();
});

// The decisions would be sent when the page is next opened, but whoever closes it may never do that.
window.addEventListener("beforeunload", (event) => {
  if (outbox.trouble) event.preventDefault();
});
