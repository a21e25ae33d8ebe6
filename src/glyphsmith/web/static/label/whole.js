// The editor for a whole image: its regions, and the changes that can be made to them.
import { byId } from "../dom.js";
import { cornersOf, frameOf, quarterTurned, split } from "./boxes.js";
import { showKeys } from "./controls.js";
import { hasBox, lacksText, same, tidied } from "./labels.js";
import { Rows } from "./rows.js";
import { Stage } from "./stage.js";

const ZOOM_STEP = 1.6;
const KEYS = {
  "Ctrl Enter": "label", "Shift Enter": "empty", PageDown: "skip", "Shift PageDown": "unreadable", PageUp: "undo", "Shift PageUp": "swap",
  ArrowUp: "previous", ArrowDown: "next", "Alt ArrowUp": "earlier", "Alt ArrowDown": "later",
  "Alt T": "turn", "Alt S": "split", "Alt X": "delete", "Alt O": "only", "Alt I": "ignore", "Alt N": "add", "Alt Z": "revert",
};

const isBlank = (region) => !hasBox(region) && !region.text;

export class WholeEditor {
  nothing = [];
  ifEmpty = "Draw a box or type a text. If the image has none, choose No text.";
  onEdit = null;
  // It is told whether the model's reading of a box has changed its text.
  onRead = null;
  #offer = null;
  // Never empty, so that there is always a field to type in. A region is replaced, and never changed.
  #regions = [];
  #selected = 0;
  #earlier = [];
  // Regions whose text came from the model, and so is read again when their box changes.
  #modelRead = new WeakSet();
  #beingRead = new WeakSet();
  // Enter keeps its meaning when lines are deleted, and on a short page among long ones.
  #isPage = false;
  #hasAcceptedPage = false;

  constructor(server) {
    this.server = server;
    byId("whole-editor").hidden = false;
    document.body.classList.add("wide");
    const select = (place) => this.#select(place);
    this.stage = new Stage({ select, draw: (points) => this.#draw(points), change: (place, points) => this.#reshape(place, points) });
    this.rows = new Rows({
      select,
      type: (place, text) => this.#type(place, text),
      take: (place, text) => this.#change(this.#regions.with(place, { ...this.#regions[place], text }), place),
    });
    this.actions = {
      previous: () => this.#select(this.#selected - 1),
      next: () => this.#select(this.#selected + 1),
      earlier: () => this.#reorder(-1),
      later: () => this.#reorder(1),
      turn: () => hasBox(this.#region) && this.#reshape(this.#selected, quarterTurned(this.#region.points)),
      split: () => this.#split(),
      delete: () => this.#change(this.#regions.toSpliced(this.#selected, 1), this.#selected),
      only: () => this.#change([this.#region], 0),
      ignore: () => this.#ignore(),
      add: () => this.#change(this.#regions.toSpliced(this.#selected + 1, 0, { text: "" }), this.#selected + 1),
      revert: () => this.#revert(),
      "zoom-in": () => this.#zoom(ZOOM_STEP),
      "zoom-out": () => this.#zoom(1 / ZOOM_STEP),
      fit: () => this.stage.fit(),
    };
  }

  keys() {
    return { Enter: this.#isPage ? "enter" : "label", ...KEYS };
  }

  // On a page, Enter goes from line to line, and accepts at the last.
  goesOn() {
    return this.#selected < this.#regions.length - 1;
  }

  scrolls() {
    return this.rows.scrolls();
  }

  isReading() {
    return this.#regions.some((region) => this.#beingRead.has(region));
  }

  // The label may lack the boxes that a run has found, or the texts that the model has read in its boxes.
  prefersSuggestion({ state, label, suggestion, confidence }) {
    const hasFoundBoxes = (regions) => regions.some((region) => region.model_labelled);
    if (state === "labelled" || label === null) return false;
    return (hasFoundBoxes(suggestion) && !hasFoundBoxes(label)) || (confidence !== null && label.some(lacksText));
  }

  // It selects the first of them, and gives their number.
  pointAtLackingTexts() {
    const lacking = this.#regions.filter((region) => lacksText({ ...region, text: region.text?.trim() }));
    if (lacking.length) this.#select(this.#regions.indexOf(lacking[0]));
    return lacking.length;
  }

  clear(text) {
    this.show(null, null, text ? [{ text }] : [], false);
  }

  show(offer, picture, regions, isSuggestion) {
    this.#offer = offer;
    this.#earlier = [];
    this.stage.show(picture, offer?.size);
    this.rows.show(offer, picture);
    this.#isPage = this.#hasAcceptedPage || [offer?.label, offer?.suggestion].some((own) => own && this.#fillsPage(own));
    if (isSuggestion && offer.confidence !== null) regions.forEach((region, place) => offer.confidences[place] !== null && this.#modelRead.add(region));
    const suspect = regions.findIndex((region, place) => offer && region.text !== offer.suggestion[place]?.text);
    this.#set(regions, offer?.confidence === null ? suspect : 0);
  }

  fill(regions) {
    this.#earlier.push([this.#regions, this.#selected]);
    this.#set(regions, this.#selected);
  }

  // It takes the place of a suggested text, and never of one that a person gave.
  typeEarly(text) {
    const [first, ...rest] = this.#regions;
    if (this.#modelRead.has(first) || isBlank(first)) this.#set([{ ...first, text }, ...rest], 0);
    else this.#set([{ text }, first, ...rest], 0);
  }

  focus() {
    this.rows.focus(this.#selected);
  }

  value() {
    return this.#regions.filter((region) => !isBlank(region));
  }

  // A person has now confirmed each region.
  label() {
    this.#hasAcceptedPage ||= this.#fillsPage(this.#regions);
    const stored = (this.#offer.label ?? []).map((region) => region.text);
    const regions = this.value().map(({ model_labelled, ...region }) => {
      if (typeof region.text !== "string") return region;
      return { ...region, text: tidied(region.text, stored) || null };
    });
    return regions.filter((region) => !isBlank(region));
  }

  get #region() {
    return this.#regions[this.#selected];
  }

  #set(regions, selected) {
    this.#regions = regions.length ? regions : [{ text: "" }];
    this.rows.setRegions(this.#regions);
    this.#selected = -1;
    this.#select(selected);
    this.#isPage ||= this.#fillsPage(regions);
    showKeys(this.keys());
  }

  #fillsPage(regions) {
    return regions.length >= this.server.folder.lines_of_a_page;
  }

  #select(wanted) {
    const place = Math.max(0, Math.min(wanted, this.#regions.length - 1));
    if (place === this.#selected) return;
    this.#selected = place;
    this.rows.select(place, this.#doubtOf(this.#region));
    this.stage.setRegions(this.#regions, place);
    if (hasBox(this.#region)) this.stage.reveal(this.#region.points);
  }

  // A text that a person has saved is not in doubt, though the model suggests it too.
  #doubtOf(region) {
    return this.#offer?.label?.some((saved) => same(saved, region)) ? null : this.rows.confidenceOf(region);
  }

  #change(regions, selected) {
    if (!this.#offer) return;
    this.#earlier.push([this.#regions, this.#selected]);
    this.#set(regions, selected);
    this.onEdit();
  }

  #revert() {
    if (!this.#earlier.length) return;
    this.#set(...this.#earlier.pop());
    this.onEdit();
  }

  // Each row's typing is a step of its own, so that undoing a change to a box never takes typed text with it.
  #type(place, text) {
    if (this.typedIn !== this.#regions[place]) this.#earlier.push([this.#regions, place]);
    this.typedIn = { ...this.#regions[place], text };
    this.#regions = this.#regions.with(place, this.typedIn);
    this.onEdit();
  }

  #draw(points) {
    if (!hasBox(this.#region)) return this.#reshape(this.#selected, points);
    const region = { text: "", points };
    this.#change(this.#regions.toSpliced(this.#selected + 1, 0, region), this.#selected + 1);
    this.#read(region);
  }

  #reshape(place, points) {
    const before = this.#regions[place];
    const region = { ...before, points };
    this.#change(this.#regions.with(place, region), place);
    if (!before.text || this.#modelRead.has(before)) this.#read(region);
  }

  #split() {
    const region = this.#region;
    if (!hasBox(region)) return;
    const field = this.rows.field(this.#selected);
    const [text, cursor] = [field.value, field.selectionStart];
    const at = cursor > 0 && cursor < text.length ? cursor : middleOf(text);
    const share = at > 0 && at < text.length ? at / text.length : 0.5;
    const boxes = field.matches(":dir(rtl)") ? split(region.points, 1 - share).reverse() : split(region.points, share);
    const parts = [text.slice(0, at), text.slice(at)].map((part, side) => ({ ...region, text: part.trim(), points: boxes[side] }));
    this.#change(this.#regions.toSpliced(this.#selected, 1, ...parts), this.#selected);
  }

  #ignore() {
    if (!hasBox(this.#region)) return;
    const { ignore, ...region } = this.#region;
    this.#change(this.#regions.with(this.#selected, ignore ? region : { ...region, ignore: true }), this.#selected);
  }

  #reorder(step) {
    const place = this.#selected + step;
    if (place < 0 || place >= this.#regions.length) return;
    this.#change(this.#regions.toSpliced(this.#selected, 1).toSpliced(place, 0, this.#region), place);
  }

  #zoom(factor) {
    const frame = hasBox(this.#region) ? frameOf(this.#region.points) : null;
    this.stage.zoom(factor, frame ? [frame.x, frame.y] : undefined);
  }

  // The answer is dropped if the region has been changed meanwhile. Without one, the text can still be typed.
  async #read(region) {
    this.#modelRead.add(region);
    const points = region.points.length === 4 ? region.points : cornersOf(frameOf(region.points));
    this.#beingRead.add(region);
    this.onEdit();
    const reading = await this.server.once("read", { body: { file: this.#offer.file, points } }).catch(() => null);
    this.#beingRead.delete(region);
    const place = this.#regions.indexOf(region);
    if (place < 0) return;
    if (!reading || reading.text === region.text) return this.onRead(false);
    const read = { ...region, text: reading.text };
    this.#modelRead.add(read);
    this.#regions = this.#regions.with(place, read);
    this.rows.setReading(read, place);
    this.onRead(true);
  }
}

// The space that is nearest to the middle, or else the middle.
function middleOf(text) {
  const half = [...text].slice(0, Math.ceil([...text].length / 2)).join("").length;
  const spaces = [...text.matchAll(/ /g)].map((match) => match.index);
  return spaces.sort((one, other) => Math.abs(one - half) - Math.abs(other - half))[0] ?? half;
}
