// The image in hand, and what each key does with it. An editor shows it: one for crops, and one for whole images.
import { byId, percent, setAttributes, setText } from "../dom.js";
import { ask } from "./dialogs.js";
import { distinct } from "./drafts.js";
import { History } from "./history.js";
import { counted, quoted, same, textOf } from "./labels.js";
import { Refusal } from "./server.js";
import { Store, randomId } from "./store.js";
import { Supply } from "./supply.js";

// Nobody can have looked at a picture in less time. A key that comes sooner was meant for the one before.
const GLANCE = 300;
const SLOW = 400;
const PAUSE = 2000;

export class Desk {
  // What `Supply` fetched. It is null while the next image is awaited.
  #shown = null;
  #shownAt = Infinity;
  #hasTyped = false;
  // What the editor held before its latest change.
  #version = null;
  #turn = 0;

  constructor(server, outbox, progress, editor) {
    Object.assign(this, { server, outbox, progress, editor, drafts: outbox.drafts });
    const { id, review } = server.folder;
    const tab = new Store(sessionStorage, id);
    tab.set("tab", tab.get("tab") ?? randomId());
    // Its image, the decisions that it can undo, and the images to come back to. Each review has its own.
    this.own = review ? new Store(sessionStorage, `${id}/${review}`) : tab;
    this.history = new History(this.own);
    this.supply = new Supply(server, outbox, progress, tab.get("tab"));
    editor.onEdit = () => this.#keepDraft();
    editor.onRead = (isNew) => this.#takeReading(isNew);
    outbox.addEventListener("change", () => this.#forgetRefused());
    this.#load(this.own.get("file"));
    this.#forgetRefused();
  }

  label() {
    if (this.#shown && !this.#shown.offer) return this.#next();
    if (this.editor.isReading()) return this.#say("That came before the box was read, and did nothing. Look at its text, and press again.");
    if (!this.#isSeen(true)) return;
    const label = this.editor.label();
    if (!label.length) return this.#say(this.editor.ifEmpty);
    this.#decideOrAsk("label", label, Array.isArray(label) && this.#doubtAboutRegions(), "Save it as it is");
  }

  empty() {
    if (!this.#isSeen(true)) return;
    const { file, label, suggestion } = this.#shown.offer;
    const draft = this.drafts.of(file).find((version) => textOf(version).trim() && !same(version, suggestion));
    const lines = Array.isArray(suggestion) ? suggestion.length : 0;
    let doubt = lines >= this.server.folder.lines_of_a_page && `The model found ${lines} texts in ${file}.`;
    if (draft) doubt = `This drops what you have not saved yet: ${quoted(draft)}`;
    if (label?.length) doubt = removing(file, label);
    this.#decideOrAsk("label", this.editor.nothing, doubt, "Save it with no text");
  }

  skip() {
    if (this.#canBeLeft()) this.leave();
    else if (this.#isSeen(false)) this.#decide("skip");
  }

  // Without a decision, for an image that was only looked at.
  leave() {
    if (this.#canBeLeft()) this.#next();
  }

  unreadable() {
    if (!this.#isSeen(false)) return;
    const { file, label } = this.#shown.offer;
    this.#decideOrAsk("unreadable", null, label !== null && removing(file, label), "Mark it as unreadable");
  }

  undo(mayBeSlip) {
    const history = this.history.entries();
    const last = history.pop();
    if (!last) return this.#say("There is nothing to undo in this tab. Any image can be opened from All images.");
    const { file, was, now, state, drafts } = last;
    if (mayBeSlip && !same(was, now)) return ask(`This takes back what you last saved, for ${file}.`, "Take it back", () => this.undo(false));
    // null stands for the version that was accepted.
    this.drafts.add(file, (drafts ?? [null]).map((draft) => draft ?? now).filter((draft) => draft?.length));
    const action = state === "unreadable" ? state : "restore";
    this.outbox.add({ file, action, text: was, was: now });
    this.history.keep(history);
    this.#open(file, false);
  }

  // Between what was typed, the saved label and the suggestion. What was typed stays.
  swap() {
    if (!this.#shown?.offer) return;
    const versions = this.#versions();
    if (versions.length < 2) return this.#say("This image has no other version.");
    const at = versions.findIndex((version) => same(version, this.editor.value()));
    this.editor.fill(versions[(at + 1) % versions.length]);
    this.#showVersion();
  }

  visit(file) {
    this.#open(file, file !== this.own.get("file") || this.own.get("visiting"));
  }

  async revisit() {
    await this.server.persist("revisit", { body: {} }, (message) => this.#say(message));
    this.#next();
  }

  // The image in hand comes back afterwards, unless it was itself only visited.
  #open(file, isVisit) {
    const upcoming = new Set([this.own.get("visiting") ? null : this.own.get("file"), ...this.#list("upcoming")]);
    this.own.set("upcoming", [...upcoming].filter((other) => other !== null && (isVisit || other !== file)));
    this.own.set("visiting", isVisit);
    this.supply.forget();
    this.#load(file);
  }

  #canBeLeft() {
    const state = this.#shown?.offer?.state;
    return Boolean(state && (this.own.get("visiting") || state === "labelled" || state === "unreadable"));
  }

  #doubtAboutRegions() {
    const lacking = this.editor.pointAtLackingTexts();
    if (lacking) return `${counted(lacking, "box has", "boxes have")} no text, and would train only the detector.`;
    const { file, label, suggestion } = this.#shown.offer;
    const isLost = (draft) => ![this.#version, label, suggestion].some((other) => same(draft, other));
    return this.drafts.of(file).some(isLost) && "This drops the corrections that you made under Other version.";
  }

  #decideOrAsk(action, text, doubt, answer) {
    const shown = this.#shown;
    if (doubt) ask(doubt, answer, () => shown === this.#shown && this.#decide(action, text));
    else this.#decide(action, text);
  }

  #decide(action, text = null) {
    const { file, label: was, state, suggestion, confidence, is_suspect: isSuspect } = this.#shown.offer;
    const suggested = confidence === null && !isSuspect ? null : suggestion;
    const id = this.outbox.add({ file, action, text, was, suggested, in_review: isSuspect });
    let drafts = [];
    if (action === "label") {
      drafts = this.drafts.of(file);
      if (text.length) drafts = [null, ...drafts.filter((draft) => !same(draft, this.#version))];
      this.drafts.set(file, []);
    }
    const now = { label: text, skip: was, unreadable: null }[action];
    this.history.keep([...this.history.entries(), { id, file, was, now, state, drafts }]);
    this.own.set("upcoming", this.#list("upcoming").filter((other) => other !== file));
    this.#next();
  }

  #next(excuse = "") {
    const [file = null, ...rest] = this.#list("upcoming");
    this.own.set("upcoming", rest);
    this.own.set("visiting", null);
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
        // The label file cannot be read, until someone has repaired it.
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
    setText(byId("skip").firstChild, this.#canBeLeft() ? "Leave it" : "Skip");
    if (!offer) return setAttributes(byId("swap"), { "aria-disabled": true });
    const early = this.own.get("early");
    const [start] = this.#versions();
    const hasDraft = this.drafts.of(offer.file).length > 0;
    this.editor.show(offer, picture, start, same(start, offer.suggestion) && !hasDraft);
    this.#showVersion();
    if (early) {
      this.editor.typeEarly(early, hasDraft);
      this.#keepDraft();
      this.own.set("early", null);
    }
    this.#hasTyped = false;
    setText(byId("file"), offer.file);
    if (failure) this.#say(`${failure} You can skip it, or mark it as unreadable.`);
    // A tab that is out of sight gets no frame.
    requestAnimationFrame(() => isWanted() && this.#setSeen(performance.now()));
    this.supply.prepare(this.#list("upcoming")[0] ?? null, offer.file);
  }

  // The one to start from comes first.
  #versions() {
    const { file, label, suggestion } = this.#shown.offer;
    const stored = this.editor.prefersSuggestion(this.#shown.offer) ? [suggestion, label] : [label, suggestion];
    return distinct([...this.drafts.of(file), ...stored]);
  }

  #showVersion() {
    const { label, suggestion, confidence, note, state } = this.#shown.offer;
    const value = (this.#version = this.editor.value());
    let hint = "Not saved yet";
    if (same(value, label)) hint = "The saved label";
    else if (same(value, suggestion)) hint = note ?? (confidence === null ? "Suggested" : `${percent(confidence)} sure`);
    else if (label !== null) hint += ". It has another label";
    if (state === "skipped" || state === "unreadable") hint += ` · marked as ${state}`;
    setText(byId("hint"), hint);
    setAttributes(byId("swap"), { "aria-disabled": this.#versions().length < 2 });
  }

  #keepDraft() {
    const value = this.editor.value();
    if (!this.#shown) return this.own.set("early", textOf(value) || null);
    if (!this.#shown.offer) return;
    const { file, label } = this.#shown.offer;
    this.drafts.edit(file, this.#version, same(value, label) ? null : value);
    this.#hasTyped = true;
    this.#showVersion();
    this.#markWaiting();
  }

  // A text that has just appeared has not been seen either.
  #takeReading(isNew) {
    this.#keepDraft();
    if (!isNew) return;
    this.#hasTyped = false;
    this.#setSeen(performance.now());
  }

  #isSeen(needsPicture) {
    if (!this.#shown) return this.#say("Still waiting for the image. What you type meanwhile is kept.");
    if (!this.#shown.offer) return false;
    if (needsPicture && !this.#shown.picture) return this.#say(`${this.#shown.failure} You can skip it, or mark it as unreadable.`);
    const looked = performance.now() - this.#shownAt;
    if (looked >= GLANCE || (looked >= 0 && this.#hasTyped)) return true;
    return this.#say("That came too soon, and did nothing. Look, and press again.");
  }

  #setSeen(moment) {
    this.#shownAt = moment;
    clearTimeout(this.glancing);
    this.#markWaiting(true);
    if (moment !== Infinity) this.glancing = setTimeout(() => this.#markWaiting(false), GLANCE + 5);
  }

  #markWaiting(isGlancing = this.isGlancing) {
    this.isGlancing = isGlancing;
    for (const id of ["empty", "skip", "unreadable"]) setAttributes(byId(id), { "aria-disabled": isGlancing });
    setAttributes(byId("label"), { "aria-disabled": isGlancing || this.editor.isReading() });
  }

  // A decision that was refused changed nothing, so it cannot be undone. Its image comes next.
  #forgetRefused() {
    if (!this.outbox.refusals.names().length) return;
    const history = this.history.entries();
    const refused = history.filter(({ id, file }) => this.outbox.refusals.get(file)?.id === id);
    if (!refused.length) return;
    this.history.keep(history.filter((entry) => !refused.includes(entry)));
    const files = refused.map(({ file }) => file);
    if (this.#shown?.offer) this.own.set("upcoming", [...new Set([...files, ...this.#list("upcoming")])]);
    else this.#open(files[0], false);
  }

  #list(name) {
    return this.own.get(name) ?? [];
  }

  #say(message) {
    setText(byId("notice"), message);
  }
}

function removing(file, label) {
  const what = Array.isArray(label) && label.length > 1 ? `the ${label.length} saved texts and boxes` : "the saved label";
  return `This removes ${what} of ${file}${textOf(label) ? `: ${quoted(label)}` : "."}`;
}
