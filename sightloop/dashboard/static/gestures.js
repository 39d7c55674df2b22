// What a mouse, a pen and fingers do in the editor.
//
// A gesture has `move` and `end`. A press that doesn't travel is a click, which only chooses a box.

import { ALL_SIDES, CORNERS, FAR_SIDES } from "./editor.js";

// In pixels of the screen: how near counts as a hit, and how far a click may stray.
const REACH = { mouse: 7, touch: 16 };
const SLOP = { mouse: 3, touch: 8 };
const WHEEL_ZOOM = 0.004;

const distanceBetween = (first, second) => Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);

export function listenToPointers(editor) {
  const { element, viewport } = editor;
  const pointers = new Map();
  let press = null;

  function begin(event) {
    pointers.set(event.pointerId, event);
    element.setPointerCapture(event.pointerId);
    if (pointers.size > 1) return cancel();
    press = { event, gesture: null };
    editor.isDragging = true;
  }

  function move(event) {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    pointers.set(event.pointerId, event);
    if (pointers.size === 2) {
      return pinch(
        viewport,
        before,
        event,
        pointers.values().find((other) => other !== event),
      );
    }
    // Another frame may have been opened under the pointer.
    if (!press || !editor.isDragging) return;
    if (!press.gesture && distanceBetween(press.event, event) < SLOP[kindOf(event)]) return;
    press.gesture ??= gestureFor(editor, press.event);
    press.gesture.move(event, before);
  }

  function end(event) {
    pointers.delete(event.pointerId);
    const finished = editor.isDragging && press;
    press = null;
    editor.isDragging = false;
    if (finished?.gesture) finished.gesture.end();
    else if (finished) chooseAt(editor, finished.event);
  }

  function cancel() {
    press = null;
    editor.isDragging = false;
    editor.abandon();
  }

  function turnWheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && viewport.zoom === 1) return;
    event.preventDefault();
    if (zooms) viewport.zoomBy(Math.exp(-WHEEL_ZOOM * event.deltaY), viewport.pointAt(event));
    else viewport.panBy([-event.deltaX, -event.deltaY]);
  }

  // Left alone, a quick stroke counts as a fling, and the tap after it is spent on stopping that.
  function keepTouch(event) {
    if (editor.takesTouches && event.cancelable) event.preventDefault();
  }

  element.addEventListener("touchmove", keepTouch, { passive: false });
  element.addEventListener("pointerdown", begin);
  element.addEventListener("pointermove", move);
  element.addEventListener("pointerup", end);
  element.addEventListener("pointercancel", (event) => {
    pointers.delete(event.pointerId);
    cancel();
  });
  element.addEventListener("wheel", turnWheel, { passive: false });
  element.addEventListener("contextmenu", (event) => event.preventDefault());
}

function kindOf(event) {
  return event.pointerType === "touch" ? "touch" : "mouse";
}

// Each click on the same place chooses the next larger box there.
function chooseAt(editor, event) {
  const { viewport } = editor;
  const candidates = editor.boxesAt(viewport.pointAt(event), (REACH[kindOf(event)] / 2) * viewport.pixel);
  editor.choose(candidates[(candidates.indexOf(editor.chosen) + 1) % candidates.length]);
}

function gestureFor(editor, event) {
  const { viewport } = editor;
  const point = viewport.pointAt(event);
  const isFinger = kindOf(event) === "touch";
  const reach = REACH[kindOf(event)] * viewport.pixel;
  if (event.button !== 0) return panning(viewport);

  const corner = cornerAt(editor, point, reach);
  if (corner && !event.shiftKey) return dragging(editor, corner, point);
  if (event.shiftKey || editor.alwaysDraws) return drawing(editor, point);

  const candidates = editor.boxesAt(point, reach / 2);
  if (candidates.includes(editor.chosen)) return dragging(editor, ALL_SIDES, point);
  // A finger moves only a box that it has tapped first, so scrolling can't change a label.
  if (isFinger) return panning(viewport);
  if (!candidates.length) return drawing(editor, point);
  editor.choose(candidates[0]);
  return dragging(editor, ALL_SIDES, point);
}

// The sides that meet at the chosen box's nearest corner, if that is within reach and nearer than its middle.
function cornerAt(editor, [x, y], reach) {
  const box = editor.boxes[editor.chosen]?.box;
  if (!box) return null;
  const distanceTo = ([across, down]) => Math.hypot(box[across] - x, box[down] - y);
  const [nearest] = CORNERS.toSorted((first, second) => distanceTo(first) - distanceTo(second));
  const toMiddle = Math.hypot((box[0] + box[2]) / 2 - x, (box[1] + box[3]) / 2 - y);
  return distanceTo(nearest) <= Math.min(reach, toMiddle) ? nearest : null;
}

function drawing(editor, point) {
  editor.add([...point, ...point]);
  return dragging(editor, FAR_SIDES, point);
}

function dragging(editor, sides, from) {
  const { box } = editor.boxes[editor.chosen];
  return {
    move(event) {
      const [x, y] = editor.viewport.pointAt(event);
      editor.shift(box, sides, [x - from[0], y - from[1]]);
    },
    end: () => editor.settle(),
  };
}

function panning(viewport) {
  return {
    move(event, before) {
      const distances = [event.clientX - before.clientX, event.clientY - before.clientY];
      viewport.panBy(distances);
    },
    end() {},
  };
}

// One finger has moved from `before` to `now`. The picture stays under both.
function pinch(viewport, before, now, other) {
  const middle = { clientX: (now.clientX + other.clientX) / 2, clientY: (now.clientY + other.clientY) / 2 };
  viewport.panBy([(now.clientX - before.clientX) / 2, (now.clientY - before.clientY) / 2]);
  viewport.zoomBy(distanceBetween(now, other) / Math.max(distanceBetween(before, other), 1), viewport.pointAt(middle));
}
