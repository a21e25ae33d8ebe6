// The editor for a crop: its picture, and one field.
import { byId, element } from "../dom.js";
import { marked } from "./differences.js";
import { enter, grow } from "./fields.js";
import { tidied } from "./labels.js";

// In CSS pixels. A line that would be lower is shown in several strips, which share a little.
const LEAST_HEIGHT = 40;
const MOST_STRIPS = 12;
const SHARED = 0.08;
const LONG_TEXT = 16;

export class CropEditor {
  nothing = "";
  ifEmpty = "Type the text, or press Shift Enter if the crop has none.";
  keys = { Enter: "label", "Shift Enter": "empty", ArrowDown: "skip", "Shift ArrowDown": "unreadable", ArrowUp: "undo", "Shift ArrowUp": "swap" };
  onEdit = null;
  #field = byId("text");
  #offer = null;
  #picture = null;

  constructor() {
    byId("crop-editor").hidden = false;
    this.#field.addEventListener("input", () => {
      this.#fit();
      this.onEdit();
    });
    window.addEventListener("resize", () => {
      this.#fit();
      this.#draw();
    });
  }

  prefersSuggestion() {
    return false;
  }

  clear(text) {
    this.#offer = this.#picture = null;
    this.fill(text);
    this.#draw();
  }

  show(offer, picture, value, isSuggestion) {
    this.#offer = offer;
    this.#picture = picture;
    this.fill(value);
    enter(this.#field, isSuggestion && offer.label === null ? offer.confidence : null);
    this.#draw();
  }

  fill(text) {
    this.#field.value = text;
    this.#fit();
    enter(this.#field);
  }

  typeEarly(text, isAdded) {
    this.fill(isAdded ? this.value() + text : text);
  }

  focus() {
    this.#field.focus({ preventScroll: true });
  }

  value() {
    return this.#field.value;
  }

  label() {
    return tidied(this.value(), [this.#offer.label]);
  }

  #fit() {
    this.#field.classList.toggle("long", this.value().length > LONG_TEXT * Math.min(2.5, innerWidth / 400));
    grow(this.#field);
    const { label = null, suggestion } = this.#offer ?? {};
    const rows = [];
    if (label !== null && label !== suggestion) rows.push(["Saved", marked(label, suggestion)], ["Suggested", marked(suggestion, label)]);
    else if (label !== null && label !== this.value()) rows.push(["Saved", marked(label, this.value())]);
    byId("other").replaceChildren(...rows.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  }

  #draw() {
    const frame = byId("crop");
    frame.replaceChildren();
    if (!this.#picture) return;
    const { naturalWidth: width, naturalHeight: height } = this.#picture;
    const room = frame.clientWidth - 2 * parseFloat(getComputedStyle(frame).paddingLeft);
    const count = Math.min(MOST_STRIPS, Math.ceil((LEAST_HEIGHT * width) / height / room));
    const length = count === 1 ? width : width / (count - SHARED * (count - 1));
    const scale = Math.min(room / length, Math.min(224, innerHeight / 4) / height);
    for (let strip = 0; strip < count; strip++) {
      const [across, down] = [length, height].map((side) => Math.max(1, Math.round(side * scale)));
      const canvas = element("canvas", { width: across * devicePixelRatio, height: down * devicePixelRatio });
      Object.assign(canvas.style, { width: `${across}px`, height: `${down}px` });
      const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
      context.drawImage(this.#picture, strip * length * (1 - SHARED), 0, length, height, 0, 0, canvas.width, canvas.height);
      if (this.#field.matches(":dir(rtl)")) frame.prepend(canvas);
      else frame.append(canvas);
    }
  }
}
