// A camera's state in a few words.

import { chip, versionName } from "./page.js";

export function isWatched(run, camera) {
  return run.state.mode === "watching" && Boolean(camera.live) && camera.live.link !== "ended";
}

export function isAnswering(run, camera) {
  return isWatched(run, camera) && camera.live.link === "up" && !["", "none"].includes(camera.live.serving);
}

export function needsAttention(run, camera) {
  return Boolean(camera.answering.because) || (isWatched(run, camera) && !isAnswering(run, camera));
}

// Such as "the base serves, because v2 is damaged". Null if the version that should answer does.
export function fallbackWords({ version, because }) {
  return because && `${versionName(version)} serves, because ${because}`;
}

export function stateChips(run, camera, { isBrief = false } = {}) {
  const { live, answering } = camera;
  if (!isWatched(run, camera)) {
    const elsewhere = { replaying: live && "replaying", teaching: "watched at its site" }[run.state.mode];
    return [chip(elsewhere || "not watched"), chip(versionName(answering.version))];
  }
  if (live.link !== "up") return [chip(`● ${live.link}`, live.link.startsWith("down") ? "bad" : "base")];
  if (!isAnswering(run, camera)) return [chip("● up, but its frames get no answer", "base")];
  return [
    chip("● up", "good"),
    !isBrief && chip(`${live.fps.toFixed(1)} fps`),
    !isBrief && chip(`${Math.round(1000 * live.age)} ms delay`),
    chip(live.serving, answering.because ? "base" : ""),
  ];
}
