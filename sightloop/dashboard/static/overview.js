// All the cameras, as tiles.

import { api, repeat } from "./api.js";
import { fallbackWords, isAnswering, isWatched, needsAttention, stateChips } from "./chips.js";
import { LiveView } from "./live.js";
import { html, muted, put, row, whenChanged } from "./page.js";

const MANY_CAMERAS = 7;
const PICTURE_SIDE = { few: 640, many: 320 };
// Pictures are fetched by a few loops, in turn and only for tiles in sight, so 32 cameras cost no more than four.
const FETCH_LOOPS = 2;
const FETCH_MILLISECONDS = 120;
const STILL_MILLISECONDS = 5000;

class Tile {
  constructor(camera) {
    this.id = camera.id;
    this.isInSight = false;
    this.dueAt = 0;
    this.view = new LiveView("good", { hasTags: false });
    this.state = html("div", { class: "row live-only" });
    const name = html("h2", {}, camera.name);
    this.element = html(
      "a",
      { class: "card tile", href: `#/camera/${camera.id}` },
      this.view.element,
      name,
      this.state,
    );
  }

  update(run, camera) {
    const fallback = fallbackWords(camera.answering);
    this.name = camera.name.toLowerCase();
    this.needsAttention = needsAttention(run, camera);
    this.element.classList.toggle("troubled", this.needsAttention);
    put(this.state, stateChips(run, camera, { isBrief: true }), fallback && muted(fallback));
  }

  async fetchPicture(side) {
    this.dueAt = Infinity;
    let shot = {};
    try {
      shot = await api(`cameras/${this.id}/live?side=${side}`);
      await this.view.show(shot);
    } finally {
      if (!shot.served) this.view.markStale();
      this.dueAt = performance.now() + (shot.served ? 0 : STILL_MILLISECONDS);
    }
  }
}

export function overviewPage({ main, signal }) {
  const tiles = new Map();
  const grid = html("div", { class: "tiles" });
  const summary = html("p", { class: "muted live-only", id: "summary" });
  const search = html("input", {
    type: "search",
    placeholder: "Find a camera",
    "aria-label": "Find a camera",
    oninput: filter,
  });
  const troubledOnly = html("input", { type: "checkbox", onchange: filter });
  const filters = html(
    "div",
    { class: "row push" },
    html("label", {}, troubledOnly, " Only those that need attention"),
    search,
  );
  const nothing = muted();
  put(main, row(html("h1", {}, "Cameras"), summary, filters), grid, nothing);

  const sight = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const tile = tiles.values().find((each) => each.element === target);
      tile.isInSight = isIntersecting;
      if (!isIntersecting) tile.view.markStale();
    }
  });
  signal.addEventListener("abort", () => sight.disconnect());

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    for (const tile of tiles.values()) {
      tile.element.hidden = !tile.name.includes(wanted) || (troubledOnly.checked && !tile.needsAttention);
    }
    nothing.hidden = tiles.values().some((tile) => !tile.element.hidden);
    put(nothing, tiles.size ? "No camera matches." : "This run has no cameras yet.");
  }

  async function fetchNextPicture() {
    const due = [...tiles.values()].filter((tile) => tile.isInSight && tile.dueAt <= performance.now());
    const [longestWaiting] = due.toSorted((first, second) => first.dueAt - second.dueAt);
    await longestWaiting?.fetchPicture(tiles.size < MANY_CAMERAS ? PICTURE_SIDE.few : PICTURE_SIDE.many);
  }

  function addTile(camera) {
    const tile = new Tile(camera);
    tiles.set(camera.id, tile);
    grid.append(tile.element);
    sight.observe(tile.element);
  }

  const drawSummary = whenChanged((counts) => {
    const parts = Object.entries(counts).filter(([, count]) => count);
    put(summary, parts.map(([words, count]) => `${count} ${words}`).join(" · "));
  });

  for (let loop = 0; loop < FETCH_LOOPS; loop++) repeat(signal, FETCH_MILLISECONDS, fetchNextPicture, () => {});

  return (run) => {
    for (const camera of run.cameras) {
      if (!tiles.has(camera.id)) addTile(camera);
      tiles.get(camera.id).update(run, camera);
    }
    const count = (test) => run.cameras.filter((camera) => test(run, camera)).length;
    drawSummary({
      up: count(isAnswering),
      "needing attention": count(needsAttention),
      "not watched here": run.cameras.length - count(isWatched),
    });
    grid.classList.toggle("many", tiles.size >= MANY_CAMERAS);
    filters.hidden = tiles.size < MANY_CAMERAS;
    filter();
  };
}
