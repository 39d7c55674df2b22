// Recording held-out clips, and the way to labelling each.

import { api } from "./api.js";
import { button, chip, html, link, muted, onSingleClick, put, row } from "./page.js";

const LENGTHS = [
  [120, "2 minutes"],
  [30, "30 seconds"],
  [600, "10 minutes"],
  [3600, "an hour"],
];

export function drawClips(card, camera, listing, refresh) {
  async function post(path, body) {
    try {
      await api(`cameras/${camera.id}/${path}`, body);
    } finally {
      await refresh();
    }
  }

  const chosenSeconds = Number(card.querySelector("select")?.value);
  put(
    card,
    html("h2", {}, "A held-out clip of your own"),
    muted(introduction(listing)),
    listing.clips.map((clip, at) => clipRow(camera, clip, listing, at === 0)),
    listing.recording ? recordingRow(listing, post) : recordRow(listing, chosenSeconds, post),
  );
}

function introduction({ is_given: isGiven, clips, enough_frames: enoughFrames }) {
  if (isGiven)
    return "Scores are on the clip that was given at the start. One that you label here is used when none is given.";
  if (clips.length)
    return `Every clip is kept. A newer one takes over the scores once ${enoughFrames} of its frames are confirmed.`;
  return "To measure AP, label a few dozen frames from a stretch that is never learned from. It takes about ten minutes, and learning doesn't need it.";
}

function clipRow(camera, clip, { scored }, isNewest) {
  const name = html("b", {}, `Clip ${clip.id}`);
  if (clip.damage) return html("div", { class: "row entry" }, name, html("span", { class: "bad" }, clip.damage));
  const isNext = isNewest && clip.confirmed < clip.frames;
  const drafts = clip.drafts ? `, ${clip.drafts} changed` : "";
  return html(
    "div",
    { class: "row entry" },
    name,
    muted(`${clip.confirmed} of ${clip.frames} frames confirmed${drafts}`),
    clip.id === scored && chip("scores are on this", "good"),
    link("Label", `#/camera/${camera.id}/label/${clip.id}`, {
      class: `button push ${isNext ? "primary" : ""}`,
      "aria-label": `Label clip ${clip.id}`,
      "data-key": `clip ${clip.id}`,
    }),
  );
}

function recordingRow({ recording, can_record: canRecord }, post) {
  const cancel = onSingleClick(() => post(`clips/${recording.id}/cancel`, {}));
  return row(
    chip(`● recording ${recording.seconds} seconds${canRecord ? "" : " once the camera is watched"}`, "bad"),
    button("Cancel the recording", cancel, { "data-key": "record" }),
  );
}

function recordRow({ can_record: canRecord, clips }, chosenSeconds, post) {
  if (!canRecord) return muted("To hold out a recording: ", html("code", {}, "sightloop clip VIDEO --run DIR"));
  const options = LENGTHS.map(([value, text]) => html("option", { value, selected: value === chosenSeconds }, text));
  const length = html("select", { "aria-label": "Length", "data-key": "length" }, options);
  const record = onSingleClick(() => post("clips", { seconds: Number(length.value) }));
  const attributes = { class: clips.length ? "" : "primary", "data-key": "record" };
  return row(button(clips.length ? "Record another" : "Record a clip", record, attributes), length);
}
