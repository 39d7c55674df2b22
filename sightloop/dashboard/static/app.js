// The frame around the views, and the way between them.

import { cameraPage, linkChips } from "./camera.js";
import { eventsPage } from "./events.js";
import { labelPage } from "./label.js";
import { LiveView } from "./live.js";
import { api, clock, html, muted, notify, put, repeat, row } from "./page.js";

const PAGES = new Map([["label", labelPage], ["events", eventsPage]]);
const main = document.querySelector("main");
let leaving = new AbortController();

function overview(run, signal) {
  const tiles = run.cameras.map((camera) => {
    const view = new LiveView("good"), chips = row();
    const refresh = async () => view.show(await api(`cameras/${camera.id}/live`));
    repeat(signal, Math.max(250, 120 * run.cameras.length), refresh);
    const tile = html("a", { class: "card", href: `#/camera/${camera.id}` }, html("h2", {}, camera.name), view.element, chips);
    return { id: camera.id, tile, chips };
  });
  put(main, tiles.length ? html("div", { class: "tiles" }, tiles.map((each) => each.tile)) : muted("This run has no cameras yet."));
  return (now) => tiles.forEach(({ id, chips }) => put(chips, linkChips(now, now.cameras.find((each) => each.id === id))));
}

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  let update, cameras;
  repeat(signal, 1000, async () => {
    const run = await api("run");
    if (signal.aborted) return;
    if ((cameras ??= run.cameras.length) !== run.cameras.length) return route();
    const [, , id, page] = location.hash.split("/");
    const camera = run.cameras.find((each) => each.id === Number(id) || run.cameras.length === 1);
    update ??= camera ? (PAGES.get(page) ?? cameraPage)(main, run, camera, signal) : overview(run, signal);
    const read = run.mode === "replaying" && run.state ? `, ${Math.round(100 * run.state.share_read)}% read` : "";
    put(document.querySelector("#about"), `${run.name} · ${run.classes.join(", ")} · ${run.mode}${read} · ${clock(run.seconds)}`);
    put(document.querySelector("#doing"), Object.values(run.state?.workers ?? {}).map((each) => each.doing).filter(Boolean).join(" · "));
    await update(run);
  });
}

addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => notify(event.reason.message));
route();
