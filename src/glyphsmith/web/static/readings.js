// One reading, shown so that it can be judged: its picture, its boxes, and how sure each text is.
import { element, percent, shape } from "./dom.js";

const SURE = 0.9;
const CONSTRAINTS = { forced: ", forced by the pattern", unmet: ", and no text fits the pattern" };

const isSure = ({ confidence }) => confidence >= SURE;
const levelOf = (text) => (isSure(text) ? "sure" : "doubtful");

export const note = (className, textContent) => element("span", { className, textContent });

export const asSentence = (hint) => hint.charAt(0).toUpperCase() + hint.slice(1);

export const needsCheck = (reading) => !isSure(reading);

export const outlines = (regions) => regions.map((region) => shape("polygon", { points: region.points.join(" "), class: levelOf(region) }));

export function line(text) {
  const words = text.text.trim() ? element("bdi", { className: "text" }, text.text) : element("i", {}, "No text");
  return [words, " ", note(levelOf(text), `${percent(text.confidence)} sure${CONSTRAINTS[text.constraint] ?? ""}`)];
}

function wholeImage({ preview, regions }) {
  const polygons = outlines(regions);
  const boxes = shape("svg", { viewBox: `0 0 ${preview.width} ${preview.height}`, "aria-hidden": "true" });
  boxes.append(...polygons);
  const picture = element("button", { type: "button", className: "whole", title: "Enlarge the picture", ariaPressed: "false" });
  picture.append(element("img", { src: preview.url, alt: "" }), boxes);
  picture.onclick = () => (picture.ariaPressed = String(picture.ariaPressed === "false"));
  const items = regions.map((region, place) => {
    const item = element("li", {}, ...line(region));
    item.onpointerenter = item.onpointerleave = ({ type }) => polygons[place].classList.toggle("meant", type === "pointerenter");
    return item;
  });
  const list = element("ol", { className: "regions", tabIndex: 0, ariaLabel: "The texts" }, ...items);
  return regions.length ? [picture, list] : [picture];
}

// A reading is a row of the service's answer, with its `preview`. `remarks` come before its picture.
export function shown(reading, ...remarks) {
  const { page, error, regions, preview } = reading;
  const head = element("p", {}, page ? element("b", {}, `Page ${page}. `) : "");
  if (!error) {
    const doubted = regions?.filter((region) => !isSure(region)).length;
    if (regions?.length === 0) head.append("No text was found. ");
    if (regions?.length > 1) head.append(`${doubted} of ${regions.length} texts ${doubted === 1 ? "is" : "are"} under ${100 * SURE}% sure. `);
  }
  head.append(...remarks);
  const body = error ? [] : regions ? wholeImage(reading) : [element("img", { src: preview.url, alt: "" }), element("span", {}, ...line(reading))];
  return element("div", { className: "reading" }, ...(head.textContent ? [head] : []), ...body);
}
