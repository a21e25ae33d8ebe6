// Decisions on their way to the server. Each is kept in the browser until the server has answered it.
// All tabs of a folder share them, and any may send them, since one that arrives twice takes effect once.
import { Drafts } from "./drafts.js";
import { quoted, textOf } from "./labels.js";
import { Refusal } from "./server.js";
import { Store, randomId } from "./store.js";

const HELP_AFTER = 2000;

export class Outbox extends EventTarget {
  // Why the first decision is still waiting, if that is known.
  trouble = null;
  #sending = null;

  constructor(server) {
    super();
    this.server = server;
    const store = (name) => new Store(localStorage, `${server.folder.id}/${name}`);
    // A name for each decision and each image, so that two tabs never write over each other.
    this.waiting = store("waiting");
    this.drafts = new Drafts(store("drafts"), store("earlier drafts"));
    this.refusals = store("refusals");
    this.answers = store("answers");
    window.addEventListener("storage", () => {
      this.#changed();
      // The tab that added a decision may be closed before it has sent it.
      clearTimeout(this.helping);
      this.helping = setTimeout(() => this.emptied(), HELP_AFTER);
    });
  }

  decisions() {
    return this.waiting.names().map((name) => this.waiting.get(name)).filter(Boolean);
  }

  add(decision) {
    // Ids sort in the order of the decisions, even if the clock is set back.
    const last = parseInt(this.waiting.names().at(-1) ?? this.answers.get("last")?.id ?? "0", 10);
    const id = `${String(Math.max(Date.now(), last + 1)).padStart(15, "0")}-${randomId()}`;
    this.waiting.set(id, { ...decision, id });
    this.refusals.set(decision.file, null);
    this.#changed();
    this.emptied();
    return id;
  }

  // Resolves when nothing is waiting.
  async emptied() {
    while (this.waiting.names().length) {
      this.#sending ??= this.#sendFirst().finally(() => (this.#sending = null));
      await this.#sending;
    }
  }

  async #sendFirst() {
    const [id] = this.waiting.names();
    const decision = this.waiting.get(id);
    const isWaiting = () => this.waiting.get(id) !== null;
    const onTrouble = (message) => {
      this.trouble = message;
      this.#changed();
    };
    try {
      await this.server.persist("decide", { body: decision }, onTrouble, isWaiting);
      const isNews = isWaiting() && id > (this.answers.get("last")?.id ?? "");
      // First, since a storage that is full has no room for both.
      this.waiting.set(id, null);
      if (isNews) this.answers.set("last", { id, said: described(decision) });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (isWaiting()) this.#keepRefused(decision, error.message);
    }
    this.trouble = null;
    this.#changed();
  }

  #keepRefused({ id, file, action, text }, message) {
    this.waiting.set(id, null);
    if (action === "label" && text.length) this.drafts.add(file, [text]);
    this.refusals.set(file, { id, message });
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

function described({ file, action, text }) {
  if (action === "skip") return `Skipped ${file}`;
  if (action === "unreadable") return `Marked ${file} as unreadable`;
  if (text === null) return `Took back ${file}, which has no label now`;
  return `${action === "label" ? "Saved" : "Restored"} ${file}${textOf(text) ? `: ${quoted(text)}` : " with no text"}`;
}
