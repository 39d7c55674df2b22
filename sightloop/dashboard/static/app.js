// The frame around the views, and the way between them.
//
// A view is a function that fills `main` and returns `update`. That is called with each state of the run, and draws
// from it and from what it asks the server, so a view has nothing to forget when the service restarts.

import { ApiError } from "./api.js";
import { cameraPage } from "./camera.js";
import { followRun } from "./connection.js";
import { eventsPage } from "./events.js";
import { labelPage } from "./label.js";
import { overviewPage } from "./overview.js";
import { clock, notify, put, whenChanged } from "./page.js";

const PAGES = new Map([
  ["label", labelPage],
  ["events", eventsPage],
]);
const MOST_PROBLEMS = 3;
const main = document.querySelector("main");
let latestRun, view;

function openView(run) {
  const [, , id, page, ...rest] = location.hash.split("/");
  const camera = run.cameras.find((each) => each.id === Number(id) || run.cameras.length === 1);
  const key = JSON.stringify([run.name, run.classes, camera?.id, camera?.name]);
  if (view?.key === key) return;

  view?.leaving.abort();
  const leaving = new AbortController();
  const context = { main, run, camera, signal: leaving.signal, numbers: rest.map(Number) };
  const update = camera ? (PAGES.get(page) ?? cameraPage)(context) : overviewPage(context);
  view = { key, leaving, update, isUpdating: false };
  document.title = camera ? `${camera.name} · sightloop` : "sightloop";
}

async function updateView(run) {
  openView(run);
  const current = view;
  if (current.isUpdating) return;
  current.isUpdating = true;
  try {
    await current.update(run);
  } catch (error) {
    // The banner speaks for a server that doesn't answer.
    if (!(error instanceof ApiError)) reportError(error);
    else if (error.status) notify(error.message);
  } finally {
    current.isUpdating = false;
  }
}

const drawBanner = whenChanged((text) => {
  put(document.querySelector("#banner"), text).hidden = !text;
});

function showRun(run) {
  latestRun = run;
  const { mode, share_read: shareRead, workers } = run.state;
  const progress = mode === "replaying" ? `, ${Math.round(100 * shareRead)}% read` : "";
  const doing = Object.values(workers)
    .map((worker) => worker.doing)
    .filter(Boolean);
  const unlisted = run.problems.length - MOST_PROBLEMS;

  document.body.classList.remove("lost");
  put(document.querySelector("#about"), `${run.name} · ${run.classes.join(", ")}`);
  put(document.querySelector("#mode"), `${mode}${progress} · ${clock(run.seconds)}`);
  put(document.querySelector("#doing"), [...new Set(doing)].join(" · "));
  drawBanner(run.problems.slice(0, MOST_PROBLEMS).join(" · ") + (unlisted > 0 ? ` · and ${unlisted} more` : ""));
  updateView(run);
}

// The style sheet then hides all that is `live-only`.
function showLoss(why) {
  document.body.classList.add("lost");
  drawBanner(`${why} What you see may be out of date.`);
}

addEventListener("hashchange", () => {
  if (!view) return;
  view.key = null;
  updateView(latestRun);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof ApiError)) return;
  event.preventDefault();
  notify(event.reason.message);
});
followRun(showRun, showLoss);
