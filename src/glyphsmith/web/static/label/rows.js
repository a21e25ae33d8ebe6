// A whole image's texts in reading order, each beneath its own cut from the picture.
import { byId, element, percent, setAttributes } from "../dom.js";
import { frameOf, holdsCentreOf } from "./boxes.js";
import { marked } from "./differences.js";
import { enter, grow } from "./fields.js";
import { hasBox, same } from "./labels.js";

// In CSS pixels, and in the text's heights.
const CUT_HEIGHT = 44;
const MARGIN = 0.15;

export class Rows {
  #list = byId("rows");
  #offer = null;
  #picture = null;

  // `listener` has select(place), type(place, text) and take(place, text).
  constructor(listener) {
    this.listener = listener;
    window.addEventListener("resize", () => this.#list.querySelectorAll("textarea").forEach(grow));
  }

  show(offer, picture) {
    this.#offer = offer;
    this.#picture = picture;
    this.#list.scrollTop = 0;
  }

  setRegions(regions) {
    const width = this.#list.clientWidth;
    this.#list.replaceChildren(...regions.map((region, place) => this.#row(region, place, width)));
    const fields = [...this.#list.querySelectorAll("textarea")];
    // Measuring all before changing any lays the page out once.
    fields.filter((field) => field.scrollHeight > field.clientHeight).forEach(grow);
  }

  field(place) {
    return this.#list.children[place]?.querySelector("textarea");
  }

  select(place, confidence = null) {
    [...this.#list.children].forEach((row, own) => row.classList.toggle("selected", own === place));
    const [row, field] = [this.#list.children[place], this.field(place)];
    if (!row) return;
    if (document.activeElement !== field) enter(field, confidence);
    // Only the list scrolls, so that the image does not move under a finger.
    const [own, list] = [row.getBoundingClientRect(), this.#list.getBoundingClientRect()];
    this.#list.scrollTop += Math.min(own.top - list.top, Math.max(0, own.bottom - list.bottom));
  }

  focus(place) {
    this.field(place).focus({ preventScroll: true });
  }

  scrolls() {
    return this.#list.scrollHeight > this.#list.clientHeight;
  }

  // What the model has read in its box. Typing replaces it.
  setReading(region, place) {
    const field = this.field(place);
    field.value = region.text;
    grow(field);
    field.setSelectionRange(0, field.value.length);
    field.nextSibling.replaceWith(this.#remark(region, place));
  }

  confidenceOf(region) {
    return this.#offer?.confidences[this.#offer.suggestion.findIndex((suggested) => same(suggested, region))] ?? null;
  }

  #row(region, place, width) {
    const field = element("textarea", { rows: 1, dir: "auto", value: region.text ?? "", autocomplete: "off", spellcheck: false });
    setAttributes(field, { "aria-label": `Text ${place + 1}`, autocapitalize: "off", enterkeyhint: "done" });
    field.placeholder = hasBox(region) ? "The text in this box" : "Type a text, or draw a box";
    const row = element("li", { className: region.ignore ? "ignored" : "" }, field, this.#remark(region, place));
    field.addEventListener("focus", () => this.listener.select(place));
    field.addEventListener("input", () => {
      grow(field);
      row.lastChild.replaceWith(this.#remark({ ...region, text: field.value }, place));
      this.listener.type(place, field.value);
    });
    if (region.points?.length && this.#picture) row.prepend(this.#cut(region.points, width));
    return row;
  }

  #remark(region, place) {
    const remark = element("small");
    if (!this.#offer) return remark;
    const [confidence, text] = [this.confidenceOf(region), region.text ?? ""];
    if (region.ignore) remark.append("Ignored. ");
    if (confidence !== null) remark.append(`${percent(confidence)} sure`);
    else if (!region.points?.length && text) remark.append("No box. Draw one, or leave that to training. ");
    const other = this.#offer.label === null ? null : this.#suggestedFor(region, place);
    if (other && other.text !== text && text) {
      const take = element("button", { title: "Take this reading", onclick: () => this.listener.take(place, other.text) });
      take.append("Suggested: ", marked(other.text ?? "", text));
      remark.append(marked(text, other.text ?? ""), " ", take);
    }
    return remark;
  }

  #suggestedFor({ points }, place) {
    const { suggestion, label } = this.#offer;
    if (points?.length) return suggestion.find((other) => other.points?.length && holdsCentreOf(points, other.points));
    return suggestion.length === label.length ? suggestion[place] : null;
  }

  #cut(points, width) {
    const { x, y, length, height, angle } = frameOf(points);
    const [across, down] = [length, height].map((side) => Math.max(1, side + 2 * MARGIN * height));
    const scale = Math.min(CUT_HEIGHT / down, width / across);
    const sharp = scale * devicePixelRatio;
    const canvas = element("canvas", { width: Math.ceil(across * sharp), height: Math.ceil(down * sharp) });
    canvas.style.width = `${across * scale}px`;
    const context = canvas.getContext("2d");
    context.translate(canvas.width / 2, canvas.height / 2);
    context.scale(sharp, sharp);
    context.rotate(-angle);
    context.drawImage(this.#picture, -x, -y, ...this.#offer.size);
    return canvas;
  }
}
