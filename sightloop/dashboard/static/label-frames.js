// Going through a clip's frames: it keeps the editor in step with the store, and confirms only what has been seen.

import { areSame, Editor } from "./editor.js";
import { notify, put, svg } from "./page.js";

// A frame can be confirmed once its picture and boxes have been on the screen for this long.
const LOOK_MILLISECONDS = 350;

export class FrameBrowser {
  index = 0;
  hasBeenSeen = false;
  #picture = "loading";
  #lookTimer;
  #seenRevision;
  #histories = new Map();

  // `onChange` is called whenever anything that the page shows may have changed.
  constructor(store, classes, signal, onChange) {
    this.store = store;
    this.onChange = onChange;
    const onEdit = (boxes) => store.edit(this.index, "draft", boxes, this.#seenRevision);
    this.editor = new Editor(store.size, classes, { onEdit, onDraw: onChange });
    store.addEventListener("change", () => this.#follow(), { signal });
    store.addEventListener("saved", ({ detail }) => this.#moveOn(detail), { signal });
  }

  get canConfirm() {
    const unsent = this.store.unsent.get(this.index);
    return this.hasBeenSeen && !unsent?.isConflict && (unsent?.action !== "confirm" || Boolean(unsent.refusal));
  }

  isDone(index) {
    const { confirmed, draft } = this.store.frames[index];
    return Boolean(confirmed) && !draft && !this.store.unsent.has(index);
  }

  open(index) {
    this.index = index;
    if (!this.#histories.has(index)) this.#histories.set(index, { past: [], future: [] });
    this.editor.open(this.store.boxesOf(index), this.#histories.get(index));
    this.#seenRevision = this.store.frames[index].revision;
    this.#loadPicture();
    this.#follow();
  }

  step(by) {
    const count = this.store.frames.length;
    this.open((this.index + by + count) % count);
  }

  confirm() {
    if (this.canConfirm) this.store.edit(this.index, "confirm", this.editor.boxes, this.#seenRevision);
  }

  unconfirm() {
    this.store.edit(this.index, "unconfirm", this.editor.boxes, this.#seenRevision);
  }

  // Back to what was confirmed, or else suggested.
  revert() {
    const { confirmed, suggested } = this.store.frames[this.index];
    this.editor.setBoxes(confirmed ?? suggested ?? []);
  }

  // After an outage.
  retryPicture() {
    if (this.#picture === "failed") this.#loadPicture();
  }

  #loadPicture() {
    const [width, height] = this.store.size;
    const image = svg("image", { width, height, href: `api/${this.store.path}/${this.index}` });
    const setState = (state) => {
      if (!this.editor.picture.contains(image)) return;
      this.#picture = state;
      this.editor.element.classList.toggle("loading", state !== "shown");
      this.#startLook();
    };
    image.addEventListener("load", () => setState("shown"));
    image.addEventListener("error", () => setState("failed"));
    put(this.editor.picture, image);
    setState("loading");
  }

  #startLook() {
    clearTimeout(this.#lookTimer);
    this.hasBeenSeen = false;
    if (this.#picture !== "shown") return;
    this.#lookTimer = setTimeout(() => {
      this.hasBeenSeen = true;
      this.onChange();
    }, LOOK_MILLISECONDS);
  }

  // Boxes that have come from elsewhere are shown, but never in the middle of a drag.
  #follow() {
    const { store, editor, index } = this;
    if (editor.isDragging) return;
    const { revision } = store.frames[index];
    const boxes = store.boxesOf(index);
    if (!areSame(boxes, editor.boxes)) {
      if (revision !== this.#seenRevision && !store.isOwn(revision)) notify("This frame has been changed elsewhere.");
      editor.replace(boxes);
      this.#startLook();
    }
    if (!store.unsent.has(index)) this.#seenRevision = revision;
    editor.tone = this.isDone(index) ? "good" : "base";
    editor.draw();
  }

  #moveOn({ index, action }) {
    if (action !== "confirm" || index !== this.index || this.editor.isDragging) return;
    const next = this.store.frames.findIndex((_, later) => later > index && !this.isDone(later));
    if (next >= 0) this.open(next);
  }
}
