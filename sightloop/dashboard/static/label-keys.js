// The keys of the labelling page, and the list of them that it shows.

import { ALL_SIDES, FAR_SIDES } from "./editor.js";
import { html } from "./page.js";

export const ZOOM_STEP = 1.5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = [
  ["Enter", "Confirm the frame"],
  ["← →", "Another frame"],
  ["N", "New box"],
  ["S", "Select the next box"],
  ["Arrows", "Move it"],
  ["Shift arrows", "Resize it"],
  ["Delete", "Delete it"],
  ["I", "Ignore it"],
  ["1 to 9", "Set its class"],
  ["Esc", "Deselect it"],
  ["Ctrl Z", "Undo"],
  ["Ctrl Y", "Redo"],
  ["+ − 0", "Zoom in, out, fit"],
];
const MOUSE = [
  ["Drag", "Draw, or move a box"],
  ["Shift drag", "Draw inside a box"],
  ["Click again", "The box behind"],
  ["Ctrl wheel", "Zoom"],
  ["Right drag", "Pan"],
];
const FINGERS = [
  ["Tap", "Select a box, then drag it or a corner"],
  ["Tap again", "The box behind"],
  ["Draw", "Then drag for a new box"],
  ["Pinch", "Zoom, then drag to pan"],
];

export function keyList() {
  const list = (entries, kind) =>
    html(
      "dl",
      { class: kind },
      entries.map(([key, what]) => [html("dt", {}, html("kbd", {}, key)), html("dd", {}, what)]),
    );
  return html(
    "aside",
    { class: "card", id: "keys" },
    html("h2", {}, "Keys and gestures"),
    list(FINGERS, "for-fingers"),
    list([...KEYS, ...MOUSE], "for-keys"),
  );
}

// `frames` has `confirm` and `step`.
export function listenToKeys(editor, frames, signal) {
  function press(event) {
    // A held Enter would go through frames unseen, also by pressing a button that has the focus.
    if (event.key === "Enter" && event.repeat) return event.preventDefault();
    const isForControl = event.target.matches("select") || (event.key === "Enter" && event.target.matches("a, button"));
    if (isForControl || event.altKey || editor.isDragging) return;
    const action = event.ctrlKey || event.metaKey ? historyAction(editor, event) : plainAction(editor, frames, event);
    if (!action) return;
    event.preventDefault();
    action();
  }
  addEventListener("keydown", press, { signal });
}

function historyAction(editor, { key, shiftKey }) {
  const letter = key.toLowerCase();
  if (letter === "y" || (letter === "z" && shiftKey)) return () => editor.redo();
  return letter === "z" ? () => editor.undo() : null;
}

function plainAction(editor, frames, { key, shiftKey }) {
  const { viewport, chosen, boxes } = editor;
  const arrow = ARROWS[key];
  if (arrow && chosen !== null) return () => editor.nudge(shiftKey ? FAR_SIDES : ALL_SIDES, arrow);
  if (arrow?.[0]) return () => frames.step(arrow[0]);
  if (/^[1-9]$/.test(key) && key <= editor.classes.length) return () => editor.setClass(key - 1);
  const actions = {
    enter: () => frames.confirm(),
    n: () => editor.addInTheMiddle(),
    s: () => editor.choose(boxes.length ? ((chosen ?? -1) + 1) % boxes.length : null),
    i: () => editor.toggleIgnored(),
    delete: () => editor.remove(),
    backspace: () => editor.remove(),
    escape: () => editor.choose(null),
    "+": () => viewport.zoomBy(ZOOM_STEP),
    "=": () => viewport.zoomBy(ZOOM_STEP),
    "-": () => viewport.zoomBy(1 / ZOOM_STEP),
    0: () => viewport.showAll(),
  };
  return actions[key.toLowerCase()];
}
