// The buttons under the editor.

import { ZOOM_STEP } from "./label-keys.js";
import { button, html, onSingleClick, row } from "./page.js";

// Returns its element, and `draw` to bring that up to date.
export function toolbar(frames) {
  const { store, editor } = frames;
  const { viewport } = editor;
  const conditions = new Map();

  // It is never `disabled`, which would drop the keyboard's focus.
  function tool(text, isPossible, action, attributes = {}) {
    const element = button(text, (event) => isPossible() && action(event), attributes);
    conditions.set(element, isPossible);
    return element;
  }

  function toggleDrawing() {
    editor.alwaysDraws = !editor.alwaysDraws;
    editor.choose(null);
  }

  const always = () => true;
  const canConfirm = () => frames.canConfirm;
  const canUndo = () => editor.canUndo;
  const canRedo = () => editor.canRedo;
  const hasChosen = () => editor.chosen !== null;
  const isZoomed = () => viewport.zoom > 1;
  const isConfirmed = () => Boolean(store.frames[frames.index].confirmed);
  const isChanged = () => Boolean(store.frames[frames.index].draft) || store.unsent.has(frames.index);

  const confirm = onSingleClick(() => frames.confirm());
  const options = editor.classes.map((name, value) => html("option", { value }, name));
  const chooseClass = () => editor.setClass(Number(classes.value));
  const classes = html("select", { "aria-label": "Class", onchange: chooseClass, hidden: options.length < 2 }, options);
  const drawing = tool("Draw", always, toggleDrawing);
  const element = html(
    "div",
    { class: "row tools" },
    row(
      tool("Confirm", canConfirm, confirm, { class: "primary" }),
      tool("Skip", always, () => frames.step(1)),
      tool("Revert", isChanged, () => frames.revert()),
      tool("Unconfirm", isConfirmed, () => frames.unconfirm()),
    ),
    row(
      drawing,
      tool("Delete box", hasChosen, () => editor.remove()),
      tool("Ignore box", hasChosen, () => editor.toggleIgnored()),
      classes,
    ),
    row(
      tool("Undo", canUndo, () => editor.undo()),
      tool("Redo", canRedo, () => editor.redo()),
      tool("+", always, () => viewport.zoomBy(ZOOM_STEP), { "aria-label": "Zoom in" }),
      tool("−", isZoomed, () => viewport.zoomBy(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
      tool("Fit", isZoomed, () => viewport.showAll()),
    ),
  );

  function draw() {
    for (const [control, isPossible] of conditions) control.setAttribute("aria-disabled", !isPossible());
    drawing.setAttribute("aria-pressed", editor.alwaysDraws);
    if (document.activeElement !== classes) classes.value = editor.boxes[editor.chosen]?.class_id ?? editor.classId;
  }
  return { element, draw };
}
