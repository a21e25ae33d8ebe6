// The editor for a crop: its picture, and one field.
import { byId, element } from "../dom.js";
import { showKeys } from "./controls.js";
import { marked } from "./differences.js";
import { enter, grow, wraps } from "./fields.js";
import { tidied } from "./labels.js";

// In CSS pixels. A line that would be lower is shown in several strips, which share a little.
const LEAST_HEIGHT = 40;
const MOST_STRIPS = 12;
const SHARED = 0.08;
const REPEATED = "#1f66c166";
const LONG_TEXT = 16;
const MOST_LEAD = 3;
const KEYS = { Enter: "label", "Shift Enter": "empty", PageDown: "skip", "Shift PageDown": "unreadable", PageUp: "undo", "Shift PageUp": "swap" };
const ARROWS = { ArrowDown: "skip", "Shift ArrowDown": "unreadable", ArrowUp: "undo", "Shift ArrowUp": "swap" };

export class CropEditor {
  nothing = "";
  ifEmpty = "Type the text, or choose No text if the crop has none.";
  onEdit = null;
  #editor = byId("crop-editor");
  #field = byId("text");
  #offer = null;
  #picture = null;
  // By how many of the latest labels right to left leads. A model that cannot read the script says nothing of it.
  #rtlLead;
  #isDrawnRtl = false;

  constructor(server) {
    this.#rtlLead = { true: MOST_LEAD, false: -MOST_LEAD }[server.folder.is_rtl] ?? 0;
    this.#editor.hidden = false;
    this.#field.addEventListener("input", () => {
      this.#fit();
      this.onEdit();
    });
    window.addEventListener("resize", () => {
      this.#fit();
      this.#draw();
    });
  }

  // In a text that wraps, the arrows move the cursor.
  keys() {
    return wraps(this.#field) ? KEYS : { ...ARROWS, ...KEYS };
  }

  scrolls() {
    return wraps(this.#field) && this.#editor.scrollHeight > this.#editor.clientHeight;
  }

  isReading() {
    return false;
  }

  prefersSuggestion() {
    return false;
  }

  clear(text) {
    this.#offer = this.#picture = null;
    this.fill(text);
    this.#draw();
  }

  show(offer, picture, value) {
    this.#offer = offer;
    this.#picture = picture;
    this.fill(value);
    this.#editor.scrollTop = 0;
    this.#draw();
  }

  fill(text) {
    this.#field.value = text;
    this.#fit();
    const { label, suggestion, confidence } = this.#offer ?? {};
    enter(this.#field, text === suggestion && text !== label ? confidence : null);
  }

  typeEarly(text, isAdded) {
    this.fill(isAdded ? this.value() + text : text);
    enter(this.#field);
  }

  focus() {
    this.#field.focus({ preventScroll: true });
  }

  value() {
    return this.#field.value;
  }

  label() {
    if (this.#hasLetters()) this.#rtlLead = Math.max(-MOST_LEAD, Math.min(MOST_LEAD, this.#rtlLead + (this.#isRtl() ? 1 : -1)));
    return tidied(this.value(), [this.#offer.label]);
  }

  #fit() {
    this.#field.classList.toggle("long", this.value().length > LONG_TEXT * Math.min(2.5, innerWidth / 400));
    grow(this.#field);
    showKeys(this.keys());
    const { label = null, suggestion } = this.#offer ?? {};
    if (this.#startsRight() !== this.#isDrawnRtl) this.#draw();
    const rows = [];
    if (label !== null && label !== suggestion) rows.push(["Saved", marked(label, suggestion)], ["Suggested", marked(suggestion, label)]);
    else if (label !== null && label !== this.value()) rows.push(["Saved", marked(label, this.value())]);
    byId("other").replaceChildren(...rows.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  }

  #startsRight() {
    const { label, suggestion } = this.#offer ?? {};
    const isOwn = this.value() !== suggestion || suggestion === label;
    return this.#isRtl() || (this.#rtlLead > 0 && !(isOwn && this.#hasLetters()));
  }

  #isRtl() {
    return this.#field.matches(":dir(rtl)");
  }

  #hasLetters() {
    return /\p{L}/u.test(this.value());
  }

  #draw() {
    const isRtl = (this.#isDrawnRtl = this.#startsRight());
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
      const start = (isRtl ? count - 1 - strip : strip) * length * (1 - SHARED);
      context.drawImage(this.#picture, start, 0, length, height, 0, 0, canvas.width, canvas.height);
      context.fillStyle = REPEATED;
      if (strip) context.fillRect(isRtl ? (1 - SHARED) * canvas.width : 0, 0, SHARED * canvas.width, canvas.height);
      frame.append(canvas);
    }
    const caption = `One line, cut from the ${isRtl ? "right" : "left"}. Blue parts repeat the strip above.`;
    if (count > 1) frame.append(element("small", { className: "faint" }, caption));
  }
}
