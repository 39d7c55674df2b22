// One camera: its live view, its accuracy, its versions, and what its owner can do.

import { drawAccuracy } from "./accuracy.js";
import { api, latestOnly } from "./api.js";
import { fallbackWords, isAnswering, stateChips } from "./chips.js";
import { drawClips } from "./clips.js";
import { comparisonCard } from "./comparison.js";
import { Gallery } from "./gallery.js";
import { button, html, link, muted, notify, onSingleClick, put, row, whenChanged } from "./page.js";
import { VersionsTable } from "./versions.js";

export function cameraPage({ main, run, camera, signal }) {
  const path = `cameras/${camera.id}`;
  const card = (id) => html("section", { class: "card", id });
  const [accuracy, learning, clips] = ["accuracy", "learning", "clips"].map(card);
  const chips = html("div", { class: "row live-only", id: "state" });
  const fallback = html("p", { class: "warning live-only", id: "fallback", hidden: "" });
  const pause = html("span", { class: "push" });
  const progress = html("div", {});
  const versions = new VersionsTable(steer);
  const gallery = new Gallery(path, refresh);
  let latestRun = run;

  put(learning, row(html("h2", {}, "Learning"), pause), progress);
  put(
    main,
    row(
      run.cameras.length > 1 && link("‹ Cameras", "#/"),
      html("h1", {}, camera.name),
      chips,
      link("Events and zones", `#/camera/${camera.id}/events`, { class: "button push" }),
    ),
    fallback,
    comparisonCard(path, signal),
    html("div", { class: "pair" }, accuracy, html("div", { class: "stack" }, learning, clips)),
    versions.element,
    gallery.element,
  );

  async function steer(change) {
    try {
      notify((await api(`${path}/steer`, change)).detail);
    } finally {
      await refresh();
    }
  }

  const drawPause = whenChanged((isPaused) => {
    const toggle = onSingleClick(() => steer({ paused: !isPaused }));
    put(pause, button(isPaused ? "Resume learning" : "Pause learning", toggle, { "data-key": "pause" }));
  });
  const drawProgress = whenChanged((summary, { labelled, waiting, dropped }) => {
    const counts = `Episodes, a few seconds of video each: ${labelled} labelled, ${waiting} waiting, ${dropped} dropped`;
    put(progress, html("p", { id: "progress" }, summary), muted(counts));
  });
  const drawAccuracyCard = whenChanged((about) => drawAccuracy(accuracy, about));
  const drawClipsCard = whenChanged((listing) => drawClips(clips, camera, listing, refresh));
  const ask = latestOnly(() => Promise.all([api(path), api(`${path}/clips`)]));

  async function refresh() {
    const answers = await ask();
    if (!answers || signal.aborted) return;
    const [detail, listing] = answers;
    const { answering, episodes } = detail.status;
    const current = latestRun.cameras.find((each) => each.id === camera.id);

    const why = fallbackWords(answering);
    put(fallback, why && `For now ${why}.`).hidden = !why;
    drawPause(detail.controls.paused);
    drawProgress(detail.status.learning.summary, episodes);
    drawAccuracyCard({
      accuracy: detail.accuracy,
      answering,
      liveModel: isAnswering(latestRun, current) ? current.live.serving : null,
      seconds: Math.ceil(latestRun.seconds / 5) * 5,
      width: accuracy.clientWidth,
    });
    drawClipsCard(listing);
    versions.update(detail);
    await gallery.update(detail);
  }

  return (now) => {
    latestRun = now;
    put(
      chips,
      stateChips(
        now,
        now.cameras.find((each) => each.id === camera.id),
      ),
    );
    return refresh();
  };
}
