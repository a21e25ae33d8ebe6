// Putting the labelling page together.
import { byId, setText } from "../dom.js";
import { connect } from "./controls.js";
import { CropEditor } from "./crop.js";
import { Desk } from "./desk.js";
import { ImageList } from "./list.js";
import { Outbox } from "./outbox.js";
import { Progress } from "./progress.js";
import { showSaving } from "./saving.js";
import { Server } from "./server.js";
import { WholeEditor } from "./whole.js";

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
const editor = server.folder.whole ? new WholeEditor(server) : new CropEditor(server);
const desk = new Desk(server, outbox, new Progress(server, outbox), editor);
const list = new ImageList(server, outbox, (file) => desk.visit(file));
showSaving(outbox, (file) => desk.visit(file));

const actions = { ...editor.actions, list: () => list.show() };
for (const name of ["label", "empty", "skip", "unreadable", "swap", "leave", "revisit"]) actions[name] = () => desk[name]();
actions.enter = () => (editor.goesOn() ? actions.next() : actions.label());
// Page Up may have been meant to scroll.
actions.undo = (event) => desk.undo(event.type === "keydown" && editor.scrolls());
connect(actions, editor);

// The decisions would be sent when the page is next opened, but whoever closes it may never do that.
window.addEventListener("beforeunload", (event) => {
  if (outbox.trouble) event.preventDefault();
});
