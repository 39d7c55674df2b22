// Boxes on a picture that can be drawn, moved, resized and deleted, by pointer and by key.

import { put, rectangle, svg } from "./page.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CORNERS = [[0, 1], [2, 1], [0, 3], [2, 3]];

export class Editor {
  constructor(size, classes, onChange) {
    Object.assign(this, { size, classes, onChange, boxes: [], chosen: null, classId: 0 });
    this.picture = svg("image", { width: size[0], height: size[1] });
    this.marks = svg("g");
    const events = { onpointerdown: (e) => this.press(e), onpointermove: (e) => this.drag(e), onpointerup: () => this.release(), onpointercancel: () => this.release() };
    this.element = svg("svg", { class: "canvas", viewBox: `0 0 ${size.join(" ")}`, ...events }, this.picture, this.marks);
  }

  open(href, boxes, tone) {
    this.picture.setAttribute("href", href);
    Object.assign(this, { boxes, tone, chosen: null, grip: null });
    this.draw();
  }

  // Of the picture, for each pixel of the screen.
  get pixel() {
    return 1 / (this.element.getScreenCTM()?.a || 1);
  }

  draw() {
    const { pixel } = this;
    const marks = this.boxes.map((each, at) => {
      const chosen = each === this.chosen, name = each.ignore ? "ignored" : this.classes.length > 1 && this.classes[each.class_id];
      return svg(
        "g",
        { class: `${each.ignore ? "ignored" : this.tone} ${chosen ? "chosen" : ""}`, "data-box": at },
        rectangle(each.box),
        name && svg("text", { class: "tag", x: each.box[0], y: each.box[1] - 4 * pixel, "font-size": 12 * pixel }, name),
        chosen && CORNERS.map(([x, y], corner) => svg("circle", { class: "handle", cx: each.box[x], cy: each.box[y], r: 6 * pixel, "data-corner": corner })),
      );
    });
    put(this.marks, marks);
  }

  point(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.element.getScreenCTM().inverse());
    return [x, y];
  }

  press(event) {
    const from = this.point(event), corner = event.target.dataset.corner;
    const hit = !event.shiftKey && this.boxes[event.target.closest("[data-box]")?.dataset.box];
    this.chosen = hit || { box: [...from, ...from], class_id: this.classId, ignore: false };
    if (!hit) this.boxes.push(this.chosen);
    this.grip = { from, box: this.chosen.box, sides: hit ? (CORNERS[corner] ?? [0, 1, 2, 3]) : [2, 3] };
    this.element.setPointerCapture(event.pointerId);
    this.draw();
  }

  drag(event) {
    if (!this.grip) return;
    const to = this.point(event);
    this.shift(this.grip.box, this.grip.sides, [to[0] - this.grip.from[0], to[1] - this.grip.from[1]]);
    this.draw();
  }

  release() {
    if (!this.grip) return;
    const moved = this.chosen.box !== this.grip.box;
    this.grip = null;
    this.settle(moved);
  }

  shift(box, sides, by) {
    const [a, b, c, d] = box.map((side, at) => Math.min(Math.max(side + (sides.includes(at) ? by[at % 2] : 0), 0), this.size[at % 2]));
    this.chosen.box = [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];
  }

  // A box with no area was a click, or has been pushed out of the picture.
  settle(changed = true) {
    this.boxes = this.boxes.filter(({ box }) => box[2] - box[0] >= 2 && box[3] - box[1] >= 2);
    if (!this.boxes.includes(this.chosen)) this.chosen = null;
    if (changed) this.onChange();
    this.draw();
  }

  change(values) {
    if (!this.chosen) return;
    Object.assign(this.chosen, values);
    this.settle();
  }

  remove() {
    this.change({ box: [0, 0, 0, 0] });
  }

  ignore() {
    this.change({ ignore: !this.chosen?.ignore });
  }

  choose(classId) {
    this.classId = classId;
    this.change({ class_id: classId });
  }

  // False if the key means nothing here.
  key({ key, shiftKey }) {
    const [width, height] = this.size;
    if (ARROWS[key] && this.chosen) {
      this.shift(this.chosen.box, shiftKey ? [2, 3] : [0, 1, 2, 3], ARROWS[key].map((step) => step * Math.ceil(2 * this.pixel)));
      this.settle();
    } else if (key === "Delete" || key === "Backspace") this.remove();
    else if (key === "i") this.ignore();
    else if (this.classes[key - 1]) this.choose(key - 1);
    else if (key === "n") {
      this.boxes.push((this.chosen = { box: [0.47 * width, 0.42 * height, 0.53 * width, 0.58 * height], class_id: this.classId, ignore: false }));
      this.settle();
    } else if (key === "s" || key === "Escape") {
      this.chosen = key === "s" ? this.boxes[(this.boxes.indexOf(this.chosen) + 1) % this.boxes.length] : null;
      this.draw();
    } else return false;
    return true;
  }
}
