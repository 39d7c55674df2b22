// One camera: its live view, its curve, its versions, and what its owner can do.

import { drawCurve } from "./curve.js";
import { gallery } from "./gallery.js";
import { LiveView } from "./live.js";
import { api, button, chip, html, muted, notify, put, repeat, row, versionName, whenChanged } from "./page.js";

export function linkChips(run, { live, version }) {
  if (run.mode !== "watching" || !live) return [chip(run.mode === "stopped" ? "not being watched" : run.mode), chip(versionName(version))];
  if (live.link !== "up") return [chip(`● ${live.link}`, live.link.startsWith("down") ? "bad" : "base")];
  const serving = live.serving === "none" ? "waiting for the base" : live.serving;
  return [chip("● up", "good"), chip(`${live.fps.toFixed(1)} fps`), chip(`${Math.round(1000 * live.age)} ms delay`), serving && chip(serving)];
}

export function cameraPage(main, run, camera, signal) {
  const path = `cameras/${camera.id}`, chips = row(), actions = html("div", { class: "row push" });
  const [base, adapted] = [new LiveView("base"), new LiveView("good")], tracklets = gallery(camera);
  const [curve, versions, clip] = ["curve", "versions", "clip"].map((id) => html("section", { class: "card", id }));
  const learning = html("section", { class: "card", id: "learning" });
  const back = run.cameras.length > 1 && html("a", { class: "button", href: "#/" }, "‹ Cameras");
  put(
    main,
    row(back, html("h1", {}, camera.name), chips, actions, html("a", { class: "button", href: `#/camera/${camera.id}/events` }, "Events and zones")),
    html("section", { class: "card", id: "live" }, html("div", { class: "pair" }, base.element, adapted.element)),
    learning,
    html("div", { class: "pair" }, curve, versions),
    clip,
    tracklets.element,
  );

  repeat(signal, run.mode === "watching" && !run.state?.workers.fleet ? 100 : 5000, async () => {
    const shot = await api(`${path}/live?base=1`), { served } = shot;
    base.element.hidden = !served;
    await Promise.all([adapted.show(shot), base.show({ served: shot.base })]);
    if (!served) return put(adapted.caption, muted(shot.background ? "No live picture. This is the stored background." : "No picture yet."));
    const behind = shot.base ? `its latest look, ${(served.result.time - shot.base.result.time).toFixed(1)} s ago` : "starting";
    put(base.caption, html("b", { class: "base" }, "Base"), muted(behind));
    const { model, version } = served.result, by = version ? `${model} v${version}` : "the base serves for now";
    put(adapted.caption, html("b", { class: "good" }, "Adapted"), muted(by));
  });

  const steer = (change) => async () => notify((await api(`${path}/steer`, change)).detail);
  const drawActions = whenChanged((paused, why) =>
    put(actions, why && chip(`learning is paused, because ${why}`, "base"), button(paused ? "Resume learning" : "Pause learning", steer({ paused: !paused }))),
  );
  const drawVersions = whenChanged((list, pinned, serving) => {
    const base = { number: 0, method: "generic", verdict: "It is never overwritten.", served: true, serving: !serving };
    const entries = [...list, base].map((each) =>
      html(
        "div",
        { class: "version" },
        row(
          html("b", {}, each.number ? `v${each.number}` : "base"),
          muted(each.method),
          each.serving && chip(pinned ? "serving, pinned" : "serving", "good"),
          !each.serving && each.served && button(each.number < serving ? "Roll back to this" : "Serve this", steer({ version: each.number }), { class: "push" }),
        ),
        muted(each.verdict),
      ),
    );
    const pin = button(pinned ? "Unpin" : `Pin ${versionName(serving)}`, steer({ pinned: !pinned }), { class: "push" });
    put(versions, row(html("h2", {}, "Versions"), pin), html("div", { class: "versions" }, entries));
  });
  const drawClip = whenChanged((about) => put(clip, html("h2", {}, "A held-out clip of your own"), clipControls(camera, about)));
  const redraw = whenChanged((detail, now) => drawCurve(curve, detail, now));

  return async (now) => {
    const current = now.cameras.find((each) => each.id === camera.id);
    put(chips, linkChips(now, current));
    const [detail, about] = await Promise.all([api(path), api(`${path}/clip`)]);
    drawActions(detail.controls.paused, detail.status.paused);
    const { labelled, waiting, dropped } = detail.status.episodes, counts = `Episodes: ${labelled} labelled, ${waiting} waiting, ${dropped} dropped`;
    put(learning, row(html("h2", {}, "Learning"), html("span", { id: "progress" }, detail.status.learning.summary), html("span", { class: "muted push" }, counts)));
    drawVersions(detail.versions, detail.controls.pinned, current.version);
    const frames = about.clip?.frames ?? [];
    drawClip({ ...about, clip: null, frames: frames.length, done: frames.filter((each) => each.confirmed).length });
    redraw(detail, Math.ceil(now.seconds / 5) * 5, curve.clientWidth);
    tracklets.update(detail.status);
  };
}

function clipControls(camera, { recordable, recording, given, frames, done }) {
  const lengths = [[120, "2 minutes"], [30, "30 seconds"], [600, "10 minutes"], [3600, "an hour"]];
  const length = html("select", { "aria-label": "Length" }, lengths.map(([seconds, text]) => html("option", { value: seconds }, text)));
  const record = () => api(`cameras/${camera.id}/clip`, { seconds: Number(length.value) });
  const label = frames > 0 && html("a", { class: "button primary", href: `#/camera/${camera.id}/label` }, `Label: ${done} of ${frames} frames confirmed`);
  return [
    muted(
      given
        ? "The curve is on the clip that was given at the start. One that you label here is used when none is given."
        : "To measure AP, label a few dozen frames from a stretch that is never learned from. It takes about ten minutes, and learning doesn't need it.",
    ),
    row(
      label,
      recording && chip(`● recording ${recording} seconds${recordable ? "" : " once the camera is watched"}`, "bad"),
      !recording && recordable && [button(frames ? "Record another" : "Record a clip", record, { class: frames ? "" : "primary" }), length],
      !recording && !recordable && muted("To hold out a recording: sightloop clip VIDEO --run DIR"),
    ),
  ];
}
