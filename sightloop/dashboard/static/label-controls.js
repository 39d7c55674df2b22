// What surrounds the editor: the frame's state, the tools, and the strip of frames.

import { toolbar } from "./label-tools.js";
import { button, chip, html, muted, put, whenChanged } from "./page.js";

// Returns its elements, and `draw` to bring them up to date.
export function labelControls(frames) {
  const { store, editor } = frames;
  const state = html("div", { class: "row", id: "frame-state" });
  const conflict = html("div", { class: "row warning", role: "alert", hidden: "" });
  const strip = html("div", { class: "strip" });
  const tools = toolbar(frames);

  const drawState = whenChanged((index, [words, tone], confirmed, count) => {
    put(state, html("b", {}, `Frame ${index + 1}`), muted(`${confirmed} of ${count} confirmed`), chip(words, tone));
  });
  const drawConflict = whenChanged((index, isConflict) => {
    conflict.hidden = !isConflict;
    put(
      conflict,
      html("p", {}, "This frame was changed elsewhere while you edited it. Your boxes aren't saved yet."),
      button("Keep mine", () => store.overwriteOther(index)),
      button("Show theirs", () => store.discardOwn(index)),
    );
  });
  const drawStrip = whenChanged((states, current) => {
    const buttons = states.map(([words, tone], index) =>
      button(String(index + 1), () => frames.open(index), {
        class: tone,
        title: words,
        "aria-label": `Frame ${index + 1}: ${words}`,
        "aria-current": index === current,
        tabindex: index === current ? 0 : -1,
      }),
    );
    put(strip, buttons);
  });

  function draw() {
    const states = store.frames.map((_, index) => stateOf(store, index));
    const confirmed = store.frames.filter((frame) => frame.confirmed).length;
    drawState(frames.index, states[frames.index], confirmed, states.length);
    drawConflict(frames.index, Boolean(store.unsent.get(frames.index)?.isConflict));
    drawStrip(states, frames.index);
    tools.draw();
  }

  // A button that took the focus on a click would then take Enter for itself.
  for (const element of [tools.element, strip, conflict]) {
    element.addEventListener("mousedown", (event) => {
      if (!event.target.matches("button")) return;
      event.preventDefault();
      editor.element.focus({ preventScroll: true });
    });
  }
  return { state, conflict, strip, tools: tools.element, draw };
}

// In words, with their tone.
function stateOf(store, index) {
  const { confirmed, draft, suggested } = store.frames[index];
  const unsent = store.unsent.get(index);
  if (unsent?.isConflict) return ["not saved: changed elsewhere", "bad"];
  if (unsent?.refusal) return [`not saved: ${unsent.refusal}`, "bad"];
  if (unsent) return store.isRetrying ? ["not saved yet: trying again", "bad"] : ["saving", "base"];
  if (draft) return ["changed, to be confirmed", "base"];
  if (confirmed) return ["confirmed", "good"];
  return [suggested ? "suggested" : "suggestions are on their way", ""];
}
