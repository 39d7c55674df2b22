// Confirming the frames of a held-out clip.

import { ledBy } from "./curve.js";
import { Editor } from "./editor.js";
import { api, button, chip, html, muted, put, row, whenChanged } from "./page.js";

const KEYS = [
  ["Enter", "confirm"], ["← →", "other frames"], ["S", "select a box"], ["N", "new box"], ["arrows", "move it"],
  ["Shift arrows", "resize it"], ["Delete", "delete it"], ["I", "ignore it"], ["1 2 …", "its class"], ["Esc", "deselect"],
];

export function labelPage(main, run, camera, signal) {
  const path = `cameras/${camera.id}/clip`, drafts = new Map();
  const strip = html("div", { class: "strip" }), state = row(), score = html("span", { class: "push", id: "score" });
  let clip, editor, index;

  const frame = () => clip.frames[index];
  const drawStrip = whenChanged((done, current) =>
    put(strip, done.map((is, at) => button(String(at + 1), () => open(at), { class: `${is ? "done" : ""} ${at === current ? "current" : ""}` }))),
  );

  function describe() {
    const done = clip.frames.map((each) => Boolean(each.confirmed));
    const [text, tone] = drafts.has(index) ? ["changed: confirm to keep it", "base"]
      : frame().confirmed ? ["confirmed", "good"]
      : [frame().suggested ? "suggested" : "suggestions are on their way", "base"];
    put(state, `Frame ${index + 1}`, chip(text, tone), muted(`${done.filter(Boolean).length} of ${done.length} confirmed`));
    drawStrip(done, index);
  }

  function open(at) {
    index = (at + clip.frames.length) % clip.frames.length;
    const boxes = drafts.get(index) ?? structuredClone(frame().confirmed ?? frame().suggested ?? []);
    editor.open(`api/${path}/${clip.id}/${index}`, boxes, frame().confirmed ? "good" : "base");
    describe();
  }

  let saving = false;
  async function save(boxes) {
    if (saving) return;
    const at = index;
    saving = true;
    await api(`${path}/${clip.id}/${at}`, { boxes }).finally(() => (saving = false));
    clip.frames[at].confirmed = boxes;
    if (boxes || index !== at) drafts.delete(at);
    else drafts.set(at, editor.boxes);
    const next = clip.frames.findIndex((each, later) => later > at && !each.confirmed);
    if (index === at) open(boxes && next >= 0 ? next : at);
  }

  function start() {
    editor = new Editor(clip.size, run.classes, () => (drafts.set(index, editor.boxes), describe()));
    const options = run.classes.map((name, at) => html("option", { value: at }, name));
    const classes = html("select", { "aria-label": "Class", onchange: () => editor.choose(Number(classes.value)) }, options);
    const tools = row(
      button("Confirm", () => save(editor.boxes), { class: "primary" }),
      button("Skip", () => open(index + 1)),
      button("Delete box", () => editor.remove()),
      button("Ignore box", () => editor.ignore()),
      run.classes.length > 1 && classes,
      button("Unconfirm", () => save(null), { class: "push" }),
    );
    put(
      main,
      row(html("a", { class: "button", href: `#/camera/${camera.id}` }, "‹ Back"), html("h1", {}, `Label ${camera.name}`), score),
      html("section", { class: "card" }, state, editor.element, tools, strip),
      muted(`Box every ${run.classes.join(" and ")}: drag to draw, with Shift if it starts inside another box. Ignore what you can't judge. Only frames that you confirm count, empty ones too.`),
      muted("Suggestions come from the base, and accepting them unchecked biases the score in its favour. Look for what it missed."),
      muted(KEYS.map(([key, what]) => [html("kbd", {}, key), ` ${what}  `])),
    );
    open(Math.max(clip.frames.findIndex((each) => !each.confirmed), 0));
    addEventListener("keydown", press, { signal });
  }

  function press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, a, :is(button):focus-visible")) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Enter") save(editor.boxes);
    else if (!editor.key(event) && !(step && (open(index + step), true))) return;
    event.preventDefault();
  }

  // A button that kept the focus after a click would take Enter for itself.
  main.addEventListener("pointerup", () => setTimeout(() => document.activeElement.matches("button") && document.activeElement.blur()), { signal });

  return async () => {
    const [{ clip: latest }, { status }] = await Promise.all([api(path), api(`cameras/${camera.id}`)]);
    if (signal.aborted) return;
    if (!latest) return put(main, muted("This camera has no held-out clip yet."));
    if (!clip) {
      clip = latest;
      start();
    } else if (latest.id === clip.id) {
      const waited = !frame().suggested && !frame().confirmed && !drafts.has(index) && !editor.grip;
      latest.frames.forEach((each, at) => (clip.frames[at].suggested = each.suggested));
      if (waited && frame().suggested) open(index);
    }
    const [first, last] = [status.history[0], status.history.at(-1)].map((point) => ledBy(status.answering.tier, point, status.history[0]));
    const range = (point) => `${point.ap50} (${point.ap50_low ?? "?"} to ${point.ap50_high ?? "?"})`;
    put(score, first?.ap50 != null && last.ap50 != null && `AP50: base ${range(first)}, now ${range(last)}`);
  };
}
