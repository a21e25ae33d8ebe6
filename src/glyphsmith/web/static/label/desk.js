// The image in hand, and what each key does with it. An editor shows it: one for crops, and one for whole images.
import { byId, percent, setAttributes, setText } from "../dom.js";
import { same, textOf } from "./labels.js";
import { Refusal } from "./server.js";
import { Store, randomId } from "./store.js";
import { Supply } from "./supply.js";

// Nobody can have looked at a picture in less time. A key that comes sooner was meant for the one before.
const GLANCE = 300;
const MOST_UNDONE = 100;
const SLOW = 400;
const PAUSE = 2000;

export class Desk {
  // What `Supply` fetched. It is null while the next image is awaited.
  #shown = null;
  #shownAt = Infinity;
  #hasTyped = false;
  #turn = 0;

  constructor(server, outbox, progress, editor) {
    Object.assign(this, { server, outbox, progress, editor, drafts: outbox.drafts });
    // This tab's own: its name, its image, the decisions that it can undo, and the images to come back to.
    this.own = new Store(sessionStorage, server.folder.id);
    this.own.set("tab", this.own.get("tab") ?? randomId());
    this.supply = new Supply(server, outbox, progress, this.own.get("tab"));
    editor.onEdit = () => this.#keepDraft();
    outbox.addEventListener("change", () => this.#forgetRefused());
    this.#load(this.own.get("file"));
    this.#forgetRefused();
  }

  label() {
    if (this.#shown && !this.#shown.offer) return this.#next();
    if (!this.#isSeen(true)) return;
    const label = this.editor.label();
    if (!label.length) return this.#say(this.editor.ifEmpty);
    this.#decide("label", label);
  }

  empty() {
    if (!this.#isSeen(true)) return;
    const draft = this.drafts.get(this.#shown.offer.file);
    if (draft !== null && textOf(draft).trim()) return this.#say("You have typed a text. Accept it, or clear it first.");
    this.#decide("label", this.editor.nothing);
  }

  skip() {
    if (this.#isSeen(false)) this.#decide("skip");
  }

  unreadable() {
    if (this.#isSeen(false)) this.#decide("unreadable");
  }

  undo() {
    const history = this.#list("history");
    const last = history.pop();
    if (!last) return this.#say("There is nothing to undo in this tab. Any image can be opened from All images.");
    const { file, was, now, typed, state } = last;
    if (typed !== null && this.drafts.get(file) === null) this.drafts.set(file, typed);
    const action = state === "unreadable" ? state : "restore";
    this.outbox.add({ file, action, text: was, was: now });
    this.own.set("history", history);
    this.open(file);
  }

  // Between what was typed, the saved label and the suggestion. What was typed stays.
  swap() {
    if (!this.#shown?.offer) return;
    const versions = this.#versions();
    const at = versions.findIndex((version) => same(version, this.editor.value()));
    this.editor.fill(versions[(at + 1) % versions.length]);
    this.#showHint();
  }

  // The image in hand comes back afterwards.
  open(file) {
    const upcoming = new Set([this.own.get("file"), ...this.#list("upcoming")]);
    this.own.set("upcoming", [...upcoming].filter((other) => other !== null && other !== file));
    this.#load(file);
  }

  async revisit() {
    await this.server.persist("revisit", { body: {} }, (message) => this.#say(message));
    this.#next();
  }

  #decide(action, text = null) {
    const { file, label: was, state, suggestion, confidence } = this.#shown.offer;
    const id = this.outbox.add({ file, action, text, was, suggested: confidence === null ? null : suggestion });
    if (action === "label") this.drafts.set(file, null);
    const now = { label: text, skip: was, unreadable: null }[action];
    this.own.set("history", [...this.#list("history"), { id, file, was, now, typed: text, state }].slice(-MOST_UNDONE));
    this.#next();
  }

  #next(excuse = "") {
    const [file = null, ...rest] = this.#list("upcoming");
    this.own.set("upcoming", rest);
    this.#load(file, excuse);
  }

  // `excuse` says why this is not the image that was asked for.
  async #load(file, excuse = "") {
    const turn = ++this.#turn;
    const isWanted = () => turn === this.#turn;
    this.own.set("file", file);
    this.#shown = null;
    this.#setSeen(Infinity);
    this.#say(excuse);
    const waiting = `Waiting for ${file ?? "the next image"}.`;
    let fetched = this.supply.take(file, (message) => this.#say(`${waiting} ${message}`), isWanted);
    if (fetched instanceof Promise) {
      this.#showWaiting();
      const slow = setTimeout(() => isWanted() && setText(byId("hint"), waiting), SLOW);
      try {
        fetched = await fetched;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (!isWanted()) return;
        if (error.status === 404) return this.#next(error.message);
        // The label file cannot be read, until someone has mended it.
        setTimeout(() => isWanted() && this.#load(file), PAUSE);
        return this.#say(error.message);
      } finally {
        clearTimeout(slow);
      }
      if (!isWanted()) return;
      this.#say(excuse);
    }
    this.#show(fetched, isWanted);
  }

  // What is typed meanwhile is kept for the image that comes.
  #showWaiting() {
    byId("work").hidden = false;
    byId("done").hidden = true;
    setText(byId("file"), "");
    setText(byId("hint"), "");
    this.editor.clear(this.own.get("early") ?? "");
  }

  #show(fetched, isWanted) {
    const { offer, picture, failure } = (this.#shown = fetched);
    byId("work").hidden = !offer;
    byId("done").hidden = Boolean(offer);
    this.own.set("file", offer?.file ?? null);
    if (!offer) return;
    const early = this.own.get("early");
    const [start] = this.#versions();
    this.editor.show(offer, picture, start, same(start, offer.suggestion) && this.drafts.get(offer.file) === null);
    if (early) {
      this.editor.typeEarly(early, this.drafts.get(offer.file) !== null);
      this.#keepDraft();
      this.own.set("early", null);
    }
    this.#hasTyped = false;
    setText(byId("file"), offer.file);
    this.#showHint();
    if (failure) this.#say(`${failure} You can skip it, or mark it as unreadable.`);
    // A tab that is out of sight gets no frame.
    requestAnimationFrame(() => isWanted() && this.#setSeen(performance.now()));
    this.supply.prepare(this.#list("upcoming")[0] ?? null, offer.file);
  }

  // The one to start from comes first.
  #versions() {
    const { file, label, suggestion } = this.#shown.offer;
    const stored = this.editor.prefersSuggestion(this.#shown.offer) ? [suggestion, label] : [label, suggestion];
    const versions = [this.drafts.get(file), ...stored].filter((version) => version !== null);
    return versions.filter((version, at) => versions.findIndex((other) => same(other, version)) === at);
  }

  #showHint() {
    const { file, label, suggestion, confidence, note, state } = this.#shown.offer;
    const value = this.editor.value();
    let hint = "Typed, and not saved yet";
    if (same(value, label)) hint = "The saved label";
    else if (same(value, suggestion)) hint = note ?? (confidence === null ? "Suggested" : `${percent(confidence)} sure`);
    else if (label !== null && this.drafts.get(file) !== null) hint += ". It has another label";
    if (state === "skipped" || state === "unreadable") hint += ` · marked as ${state}`;
    setText(byId("hint"), hint);
    byId("swap").hidden = this.#versions().length < 2;
  }

  #keepDraft() {
    const value = this.editor.value();
    if (!this.#shown) return this.own.set("early", textOf(value) || null);
    if (!this.#shown.offer) return;
    this.drafts.set(this.#shown.offer.file, value);
    this.#hasTyped = true;
    this.#showHint();
  }

  #isSeen(needsPicture) {
    if (!this.#shown) return this.#say("Still waiting for the image. What you type meanwhile is kept.");
    if (!this.#shown.offer) return false;
    if (needsPicture && !this.#shown.picture) return this.#say(`${this.#shown.failure} You can skip it, or mark it as unreadable.`);
    const looked = performance.now() - this.#shownAt;
    if (looked >= GLANCE || (looked >= 0 && this.#hasTyped)) return true;
    return this.#say("That came too soon after the picture, and did nothing. Look, and press again.");
  }

  #setSeen(moment) {
    this.#shownAt = moment;
    const mark = (isWaiting) => {
      for (const id of ["label", "empty", "skip", "unreadable"]) setAttributes(byId(id), { "aria-disabled": isWaiting });
    };
    clearTimeout(this.glancing);
    mark(true);
    if (moment !== Infinity) this.glancing = setTimeout(() => mark(false), GLANCE + 5);
  }

  // A decision that was refused changed nothing, so it cannot be undone. Its image comes next.
  #forgetRefused() {
    const history = this.#list("history");
    const refused = history.filter(({ id, file }) => this.outbox.refusals.get(file)?.id === id);
    if (!refused.length) return;
    this.own.set("history", history.filter((entry) => !refused.includes(entry)));
    const files = refused.map(({ file }) => file);
    if (this.#shown?.offer) this.own.set("upcoming", [...new Set([...files, ...this.#list("upcoming")])]);
    else this.open(files[0]);
  }

  #list(name) {
    return this.own.get(name) ?? [];
  }

  #say(message) {
    setText(byId("notice"), message);
  }
}
