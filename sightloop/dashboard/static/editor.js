// Boxes on a picture, which can be added, changed and deleted, with undo. Pointers are in gestures.js.

import { put, rectangle, svg, tag } from "./page.js";
import { clamp, Viewport } from "./viewport.js";

// Sides of a box, as positions in [left, top, right, bottom].
export const ALL_SIDES = [0, 1, 2, 3];
export const FAR_SIDES = [2, 3];
export const CORNERS = [
  [0, 1],
  [2, 1],
  [0, 3],
  [2, 3],
];
const LEAST_SIDE = 2;

const areaOf = ({ box: [left, top, right, bottom] }) => (right - left) * (bottom - top);
const isLargeEnough = ({ box: [left, top, right, bottom] }) => Math.min(right - left, bottom - top) >= LEAST_SIDE;
export const areSame = (first, second) => JSON.stringify(first) === JSON.stringify(second);

// Lists of boxes are replaced and never changed, so the history can hold them as they are.
export class Editor {
  boxes = [];
  chosen = null;
  classId = 0;
  tone = "base";
  // Whether every drag draws. Otherwise one on a box moves it, and a finger scrolls the page or pans.
  alwaysDraws = false;
  isDragging = false;
  #history = { past: [], future: [] };
  #settled = [];

  // `onEdit` gets the boxes after each change that the user makes. `onDraw` is called after any change at all.
  constructor(size, classes, { onEdit, onDraw }) {
    Object.assign(this, { size, classes, onEdit, onDraw });
    this.picture = svg("g");
    this.marks = svg("g");
    const attributes = { class: "canvas", tabindex: 0, role: "application", "aria-label": "The frame, with its boxes" };
    this.element = svg("svg", attributes, this.picture, this.marks);
    this.viewport = new Viewport(this.element, size, () => this.draw());
  }

  get takesTouches() {
    return this.alwaysDraws || this.chosen !== null || this.viewport.zoom > 1;
  }

  get canUndo() {
    return this.#history.past.length > 0;
  }

  get canRedo() {
    return this.#history.future.length > 0;
  }

  // `history` is that frame's own `past` and `future`, which the editor adds to.
  open(boxes, history) {
    this.#history = history;
    this.boxes = this.#settled = boxes;
    this.chosen = null;
    this.isDragging = false;
  }

  // Takes boxes that have come from elsewhere. That can be undone like any edit.
  replace(boxes) {
    this.#history.past.push(this.#settled);
    this.open(boxes, this.#history);
  }

  // Those that hold the point, smallest first, so that one inside another can be reached.
  boxesAt([x, y], margin) {
    const holds = ({ box: [left, top, right, bottom] }) =>
      left - margin <= x && x <= right + margin && top - margin <= y && y <= bottom + margin;
    const indices = [...this.boxes.keys()].filter((index) => holds(this.boxes[index]));
    return indices.sort((first, second) => areaOf(this.boxes[first]) - areaOf(this.boxes[second]));
  }

  choose(index) {
    this.chosen = index ?? null;
    this.draw();
  }

  // This and `shift` show a change that `settle` then makes, or `abandon` takes back.
  add(box) {
    this.boxes = [...this.boxes, { box, class_id: this.classId, ignore: false }];
    this.chosen = this.boxes.length - 1;
  }

  // Makes the chosen box `box` with those sides moved. A whole box stops at the picture's edge, and keeps its size.
  shift(box, sides, distances) {
    const fitted = distances.map((distance, axis) => clamp(distance, -box[axis], this.size[axis] - box[axis + 2]));
    const steps = sides === ALL_SIDES ? fitted : distances;
    const [x1, y1, x2, y2] = box.map((place, side) => {
      const moved = sides.includes(side) ? place + steps[side % 2] : place;
      return Math.round(100 * clamp(moved, 0, this.size[side % 2])) / 100;
    });
    this.#setChosen({ box: [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)] });
    this.draw();
  }

  settle() {
    if (this.chosen !== null && !isLargeEnough(this.boxes[this.chosen])) return this.abandon();
    if (areSame(this.boxes, this.#settled)) return this.draw();
    this.#history.past.push(this.#settled);
    this.#history.future = [];
    this.#commit(this.boxes);
  }

  abandon() {
    this.boxes = this.#settled;
    this.choose(this.chosen < this.boxes.length ? this.chosen : null);
  }

  addInTheMiddle() {
    const [x, y] = this.viewport.centre;
    const [width, height] = this.size.map((side) => side / this.viewport.zoom);
    this.add([x - 0.03 * width, y - 0.08 * height, x + 0.03 * width, y + 0.08 * height]);
    this.nudge(ALL_SIDES, [0, 0]);
  }

  // By so many steps, each of about two pixels of the screen.
  nudge(sides, steps) {
    const step = Math.ceil(2 * this.viewport.pixel);
    this.shift(
      this.boxes[this.chosen].box,
      sides,
      steps.map((count) => count * step),
    );
    this.settle();
  }

  remove() {
    this.setBoxes(this.boxes.filter((_, index) => index !== this.chosen));
  }

  toggleIgnored() {
    this.#setChosen({ ignore: !this.boxes[this.chosen]?.ignore });
    this.settle();
  }

  // For the chosen box, and for those that are drawn from now on.
  setClass(classId) {
    this.classId = classId;
    this.#setChosen({ class_id: classId });
    this.settle();
  }

  setBoxes(boxes) {
    this.boxes = boxes;
    this.chosen = null;
    this.settle();
  }

  undo() {
    this.#travel(this.#history.past, this.#history.future);
  }

  redo() {
    this.#travel(this.#history.future, this.#history.past);
  }

  draw() {
    this.element.classList.toggle("takes-touches", this.takesTouches);
    put(
      this.marks,
      this.boxes.map((label, index) => this.#mark(label, index === this.chosen)),
    );
    this.onDraw();
  }

  #mark({ box, class_id: classId, ignore }, isChosen) {
    const { pixel, area } = this.viewport;
    const name = ignore ? "ignored" : this.classes.length > 1 && this.classes[classId];
    const isInSight = box[2] > area[0] && box[0] < area[2] && box[3] > area[1];
    const handle = ([x, y]) => svg("circle", { class: "handle", cx: box[x], cy: box[y], r: 5 * pixel });
    return svg(
      "g",
      { class: `${ignore ? "ignored" : this.tone} ${isChosen ? "chosen" : ""}` },
      rectangle(box),
      name && isInSight && tag(name, box, 12 * pixel, area),
      isChosen && CORNERS.map(handle),
    );
  }

  #setChosen(values) {
    this.boxes = this.boxes.map((label, index) => (index === this.chosen ? { ...label, ...values } : label));
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.#settled);
    this.chosen = null;
    this.#commit(from.pop());
  }

  #commit(boxes) {
    this.boxes = this.#settled = boxes;
    this.onEdit(boxes);
    this.draw();
  }
}
