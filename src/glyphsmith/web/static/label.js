import { byId, call, percent } from "./api.js";

const tab = Math.random().toString(36).slice(2);
const input = byId("text");
// What each decision of this tab replaced, for undoing it.
const history = [];
let crop = null;
let isBusy = false;

function say(message, isBad = false) {
  byId("message").textContent = message;
  byId("message").className = isBad ? "bad" : "";
}

function showProgress(own) {
  const marks = [own.skipped && `${own.skipped} skipped`, own.unreadable && `${own.unreadable} unreadable`];
  const done = own.is_review ? own.total - own.left : own.labelled;
  const counts = `${done} of ${own.total} ${own.is_review ? "suspects reviewed" : "labelled"}`;
  byId("counts").textContent = [counts, ...marks.filter(Boolean)].join(" · ");
  byId("hits").textContent = own.suggested > 1 ? `${own.right} of the last ${own.suggested} suggestions were right` : "";
  Object.assign(byId("bar"), { max: own.total || 1, value: done + (own.is_review ? 0 : own.unreadable) });
  byId("status").textContent = own.status;
}

// Nobody should confirm a text whose end is out of sight.
function fit() {
  for (let rem = 2; rem >= 0.6; rem *= 0.92) {
    input.style.fontSize = `${rem}rem`;
    if (input.scrollWidth <= input.clientWidth) break;
  }
}

function fill(text) {
  input.value = text;
  fit();
  input.focus();
}

async function load(file, text) {
  const answer = await call(`api/crop?${new URLSearchParams(file ? { tab, file } : { tab })}`);
  if (answer.crop) {
    // The picture comes first, so that nobody confirms a text beside the last crop.
    byId("crop").src = `api/image?${new URLSearchParams({ file: answer.crop.file })}`;
    await byId("crop").decode().catch(() => {});
  }
  crop = answer.crop;
  showProgress(answer.progress);
  byId("work").hidden = !crop;
  byId("done").hidden = Boolean(crop);
  if (!crop) return;
  const differs = crop.label !== null && crop.label !== crop.suggestion;
  const sureness = crop.confidence === null ? "" : `${percent(crop.confidence)} sure`;
  byId("file").textContent = crop.file;
  byId("hint").textContent = crop.note ?? (differs ? "The model reads" : sureness);
  byId("other").textContent = differs ? crop.suggestion : "";
  byId("swap").hidden = !differs;
  fill(text ?? crop.label ?? crop.suggestion);
}

const send = (decision) =>
  call("api/decide", { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(decision) });

async function decide(action, text = null) {
  if (!crop) return;
  const { file, label: was } = crop;
  const typed = input.value;
  let saved;
  try {
    saved = await send({ file, action, text, was, suggested: crop.confidence === null ? null : crop.suggestion });
  } catch (error) {
    if (error.status === 409) await load(file, typed);
    throw new Error(`Not saved. ${error.message}`);
  }
  history.push({ file, was, now: saved.label, typed });
  crop = null;
  say({ label: `Saved ${file}: \u2068${saved.label}\u2069`, skip: `Skipped ${file}`, unreadable: `Marked ${file} as unreadable` }[action]);
  await load();
}

async function undo() {
  const last = history.at(-1);
  if (!last) return say("There is nothing to undo in this tab.");
  try {
    await send({ file: last.file, action: "restore", text: last.was, was: last.now });
  } catch (error) {
    if (error.status !== 409) throw error;
    history.pop();
    await load(last.file);
    throw error;
  }
  history.pop();
  say(`Took back ${last.file}`);
  await load(last.file, last.typed);
}

const actions = {
  label() {
    const text = input.value === crop?.label ? input.value : input.value.trim();
    if (!crop) return load();
    return text ? decide("label", text) : say("Type the text, or press Shift Enter if the crop has none.", true);
  },
  empty: () => decide("label", ""),
  skip: () => decide("skip"),
  unreadable: () => decide("unreadable"),
  swap: () => crop && fill(input.value === crop.suggestion ? (crop.label ?? crop.suggestion) : crop.suggestion),
  undo,
};

async function act(action) {
  if (isBusy) return;
  isBusy = input.readOnly = true;
  try {
    await action();
  } catch (error) {
    say(error.message, true);
  } finally {
    isBusy = input.readOnly = false;
    input.focus();
  }
}

const keys = { Enter: ["label", "empty"], ArrowDown: ["skip", "unreadable"], ArrowUp: ["undo", "swap"] };

document.addEventListener("keydown", (event) => {
  // An input method uses these same keys to choose its text. Safari marks that only by the code 229.
  const isTaken = event.isComposing || event.keyCode === 229 || event.ctrlKey || event.altKey || event.metaKey;
  if (isTaken || !keys[event.key] || (event.key === "Enter" && event.target.tagName === "BUTTON")) return;
  event.preventDefault();
  // A key that is held down would accept crops that nobody has looked at.
  if (!event.repeat) act(actions[keys[event.key][Number(event.shiftKey)]]);
});
for (const [name, action] of Object.entries(actions)) byId(name).addEventListener("click", () => act(action));
input.addEventListener("input", fit);
window.addEventListener("resize", fit);
act(load);
