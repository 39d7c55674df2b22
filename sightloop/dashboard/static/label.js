// The page on which the frames of a held-out clip are confirmed.

import { headline } from "./accuracy.js";
import { api } from "./api.js";
import { listenToPointers } from "./gestures.js";
import { labelControls } from "./label-controls.js";
import { FrameBrowser } from "./label-frames.js";
import { keyList, listenToKeys } from "./label-keys.js";
import { labelStore } from "./label-store.js";
import { html, link, muted, put, row, versionName, whenChanged } from "./page.js";

// The address ends in the clip's id and the frame's number. Without them, it is the newest clip's first open frame.
export function labelPage({ main, run, camera, signal, numbers }) {
  const path = `cameras/${camera.id}`;
  const score = html("section", { class: "card", id: "score" });
  const body = html("div", { class: "labelling" });
  let [clipId, frameNumber] = numbers;
  let store, frames;
  put(main, row(link("‹ Back", `#/camera/${camera.id}`), html("h1", {}, `Label ${camera.name}`)), body);

  function start() {
    const keepInAddress = whenChanged((index) => {
      history.replaceState(null, "", `#/camera/${camera.id}/label/${clipId}/${index + 1}`);
    });
    frames = new FrameBrowser(store, run.classes, signal, () => {
      if (signal.aborted) return;
      controls.draw();
      keepInAddress(frames.index);
    });
    const controls = labelControls(frames);
    const { editor } = frames;
    const advice = muted(
      `Box every ${run.classes.join(" and ")}, and ignore what you can't judge. Edits are saved as you go, but only `,
      "frames that you confirm count, empty ones too. Suggestions come from the base, and accepting them unchecked ",
      "biases the score in its favour, so look for what it missed.",
    );
    const parts = [controls.state, controls.conflict, editor.element, controls.tools, controls.strip, advice];
    put(body, html("section", { class: "card" }, parts), html("div", { class: "stack" }, score, keyList()));

    listenToPointers(editor);
    listenToKeys(editor, frames, signal);
    store.addEventListener("saved", ({ detail }) => detail.action !== "draft" && drawScore(null), { signal });
    const firstOpen = store.frames.findIndex((_, index) => !frames.isDone(index));
    frames.open(store.frames[frameNumber - 1] ? frameNumber - 1 : Math.max(firstOpen, 0));
  }

  // With null, the labels have just changed.
  const drawScore = whenChanged((about) => {
    if (about?.note) return put(score, muted(about.note));
    if (!about) return put(score, muted("AP50 is being measured"));
    put(score, muted(`AP50 of ${versionName(about.answering.version)}`), headline(about.accuracy, about.answering));
  });

  return async () => {
    const saves = store?.saves;
    const [listing, { accuracy, status }] = await Promise.all([api(`${path}/clips`), api(path)]);
    clipId ||= listing.clips[0]?.id;
    if (!listing.clips.some((clip) => clip.id === clipId)) {
      return put(
        body,
        muted(clipId ? "There is no such clip. It may have been erased." : "This camera has no held-out clip yet."),
      );
    }
    const note = whyNotScored(listing, clipId);
    if (saves === store?.saves) drawScore(note ? { note } : { accuracy, answering: status.answering });

    store ??= labelStore(run, `${path}/clips/${clipId}`);
    await store.refresh();
    if (signal.aborted) return;
    if (frames) frames.retryPicture();
    else start();
  };
}

function whyNotScored({ scored, is_given: isGiven, enough_frames: enoughFrames }, clipId) {
  if (isGiven) return "Scores are on the clip that was given at the start.";
  if (scored === null) return "The score appears with the first confirmed object.";
  if (scored === clipId) return null;
  if (scored > clipId) return `Scores are on the newer clip ${scored}.`;
  return `Scores stay on clip ${scored} until ${enoughFrames} frames of this one are confirmed.`;
}
