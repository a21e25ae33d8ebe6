// A whole image with its boxes, which a mouse or fingers can draw, move, resize and turn, at any zoom.
import { byId, setAttributes, shape } from "../dom.js";
import { CORNERS, between, frameOf, fromLocal, moved, resized, turnedTo } from "./boxes.js";

// In CSS pixels.
const LEAST_DRAG = 4;
const HANDLE = 5;
const REACH = matchMedia("(pointer: coarse)").matches ? 16 : 9;
const STALK = 30;
const MOST_ZOOM = 40;
// In the image's pixels. No text fits in less.
const LEAST_SIDE = 4;

export class Stage {
  #svg = byId("stage");
  #image = shape("image", { preserveAspectRatio: "none" });
  #boxes = shape("g", {});
  #size = [1, 1];
  // The point of the image at the stage's centre, and how many times larger it is shown than would fit.
  #view = { x: 0.5, y: 0.5, zoom: 1 };
  #regions = [];
  #selected = -1;
  #fingers = new Map();
  #drag = null;

  // `listener` has select(place), draw(points) and change(place, points).
  constructor(listener) {
    this.listener = listener;
    this.#svg.append(this.#image, this.#boxes);
    this.#svg.addEventListener("pointerdown", (event) => this.#press(event));
    this.#svg.addEventListener("pointermove", (event) => this.#move(event));
    this.#svg.addEventListener("pointerup", (event) => this.#release(event));
    this.#svg.addEventListener("pointercancel", (event) => this.#release(event));
    // The field keeps the keyboard, and the right button moves the view.
    for (const kind of ["mousedown", "contextmenu"]) this.#svg.addEventListener(kind, (event) => event.preventDefault());
    this.#svg.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(Math.exp(-pixels / (event.ctrlKey ? 100 : 400)), this.#pointOf(event));
    }, { passive: false });
    new ResizeObserver(() => this.#look()).observe(this.#svg);
  }

  show(picture, size) {
    this.#size = size ?? [1, 1];
    this.#drag = null;
    this.hasPicture = Boolean(picture);
    this.#image.remove();
    this.#image = shape("image", { preserveAspectRatio: "none", width: this.#size[0], height: this.#size[1] });
    if (picture) this.#svg.prepend(setAttributes(this.#image, { href: picture.src }));
    this.fit();
  }

  setRegions(regions, selected) {
    this.#regions = regions;
    this.#selected = selected;
    this.#draw();
  }

  fit() {
    this.#look({ x: this.#size[0] / 2, y: this.#size[1] / 2, zoom: 1 });
  }

  // That point of the image stays where it is.
  zoom(factor, [pointX, pointY] = [this.#view.x, this.#view.y]) {
    const { x, y, zoom: before } = this.#view;
    const zoom = Math.min(MOST_ZOOM, Math.max(1, before * factor));
    this.#look({ x: pointX + ((x - pointX) * before) / zoom, y: pointY + ((y - pointY) * before) / zoom, zoom });
  }

  reveal(points) {
    if (this.#view.zoom === 1 || this.#fingers.size) return;
    const { x, y } = frameOf(points);
    const [width, height] = this.#extent();
    if (Math.abs(x - this.#view.x) > 0.45 * width || Math.abs(y - this.#view.y) > 0.45 * height) this.#look({ ...this.#view, x, y });
  }

  // CSS pixels for each of the image's.
  #scale() {
    const { width, height } = this.#svg.getBoundingClientRect();
    return (Math.min(width / this.#size[0], height / this.#size[1]) || 1) * this.#view.zoom;
  }

  #extent() {
    const { width, height } = this.#svg.getBoundingClientRect();
    return [width / this.#scale(), height / this.#scale()];
  }

  #look({ x, y, zoom } = this.#view) {
    [x, y] = this.#inside([x, y]);
    this.#view = { x, y, zoom };
    const [width, height] = this.#extent();
    this.#svg.setAttribute("viewBox", [x - width / 2, y - height / 2, width, height].join(" "));
    this.#draw();
  }

  #inside(point) {
    return point.map((value, axis) => Math.min(this.#size[axis], Math.max(0, value)));
  }

  #pointOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    return [x, y];
  }

  #draw() {
    const { place: draggedPlace, points: dragged } = this.#drag ?? {};
    const shapes = [];
    let chosen = [];
    this.#regions.forEach((region, place) => {
      const points = (place === draggedPlace && dragged) || region.points;
      if (!points?.length) return;
      const classes = [place === this.#selected && "selected", region.ignore && "ignored"].filter(Boolean);
      const polygon = shape("polygon", { points: points.join(" "), class: classes.join(" "), "data-place": place });
      if (place === this.#selected) chosen = [polygon, ...this.#handles(points, place)];
      else shapes.push(polygon);
    });
    if (dragged && draggedPlace === undefined) chosen.push(shape("polygon", { points: dragged.join(" "), class: "selected" }));
    this.#boxes.replaceChildren(...shapes, ...chosen);
  }

  // One at each corner, and one on a stalk from the text's top, which turns the box.
  #handles(points, place) {
    const [frame, scale] = [frameOf(points), this.#scale()];
    const [top, knob] = [0, STALK].map((above) => fromLocal(frame, [0, -frame.height / 2 - above / scale]));
    const handle = ([cx, cy], name, reach) => [
      shape("circle", { cx, cy, r: Math.min(HANDLE, reach) / scale }),
      shape("circle", { cx, cy, r: reach / scale, class: "handle", "data-place": place, "data-handle": name }),
    ];
    // On a small box, some of it must be left to take hold of.
    const reach = Math.max(3, Math.min(REACH, (scale * Math.max(frame.length, frame.height)) / 4));
    const corners = CORNERS.map(([along, below]) => fromLocal(frame, [(along * frame.length) / 2, (below * frame.height) / 2]));
    return [
      shape("line", { x1: top[0], y1: top[1], x2: knob[0], y2: knob[1] }),
      ...handle(knob, "turn", REACH),
      ...corners.flatMap((corner, name) => handle(corner, name, reach)),
    ];
  }

  #press(event) {
    if (!this.hasPicture) return;
    const { place, handle } = event.target.dataset;
    this.#svg.setPointerCapture(event.pointerId);
    this.#fingers.set(event.pointerId, event);
    if (this.#fingers.size > 1 || event.button > 0 || event.shiftKey) {
      this.#drag = { movesView: true };
      return this.#draw();
    }
    // With Alt, a box can be drawn on top of another.
    this.#drag = { first: event, start: this.#pointOf(event) };
    if (place === undefined || event.altKey) return;
    Object.assign(this.#drag, { place: Number(place), handle });
    if (this.#drag.place !== this.#selected) this.listener.select(this.#drag.place);
  }

  #move(event) {
    const [drag, before] = [this.#drag, this.#fingers.get(event.pointerId)];
    if (!before) return;
    this.#fingers.set(event.pointerId, event);
    if (!drag) return;
    if (drag.movesView) return this.#moveView(before, event);
    if (!drag.points && distance(event, drag.first) < LEAST_DRAG) return;
    drag.points = this.#dragged(drag, this.#pointOf(event));
    this.#draw();
  }

  #dragged({ place, handle, start }, point) {
    if (place === undefined) return between(this.#inside(start), this.#inside(point));
    const { points } = this.#regions[place];
    const { x, y } = frameOf(points);
    if (handle === "turn") return turnedTo(points, Math.atan2(point[1] - y, point[0] - x) + Math.PI / 2);
    if (handle !== undefined) return resized(points, Number(handle), this.#inside(point));
    const [newX, newY] = this.#inside([x + point[0] - start[0], y + point[1] - start[1]]);
    return moved(points, newX - x, newY - y);
  }

  // With two fingers, the other one stays on its point of the image.
  #moveView(before, now) {
    const other = [...this.#fingers.values()].find((finger) => finger.pointerId !== now.pointerId);
    const share = other ? 0.5 : 1;
    const { x, y, zoom } = this.#view;
    const [right, down] = [now.clientX - before.clientX, now.clientY - before.clientY].map((way) => (share * way) / this.#scale());
    this.#look({ x: x - right, y: y - down, zoom });
    if (!other) return;
    const middle = { clientX: (now.clientX + other.clientX) / 2, clientY: (now.clientY + other.clientY) / 2 };
    this.zoom(distance(now, other) / Math.max(1, distance(before, other)), this.#pointOf(middle));
  }

  #release(event) {
    this.#fingers.delete(event.pointerId);
    if (this.#fingers.size) return;
    const { place, points, handle } = this.#drag ?? {};
    this.#drag = null;
    this.#draw();
    if (!points || event.type === "pointercancel") return;
    const { length, height } = frameOf(points);
    const isSized = place === undefined || (handle !== undefined && handle !== "turn");
    if (isSized && Math.min(length, height) < Math.max(LEAST_SIDE, LEAST_DRAG / this.#scale())) return;
    if (place === undefined) this.listener.draw(points);
    else this.listener.change(place, points);
  }
}

const distance = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
