// One camera's events: its zones and lines, a chart of counts, and what happened, with snapshots.

import { api } from "./api.js";
import { areaEditor } from "./areas.js";
import { drawCounts } from "./counts.js";
import { button, html, muted, put, row, whenChanged } from "./page.js";

const KINDS = [
  ["started", "Appeared"],
  ["entered", "Entered a zone"],
  ["left", "Left a zone"],
  ["crossed", "Crossed a line"],
  ["ended", "Went"],
];
const PERIODS = [
  [24, "24 hours"],
  [168, "7 days"],
  [720, "30 days"],
];
const options = (pairs) => pairs.map(([value, text]) => html("option", { value }, text));

export function eventsPage({ main, run, camera, signal }) {
  const path = `cameras/${camera.id}`,
    editor = areaEditor(path, signal, () => refresh());
  const select = (label, pairs) => html("select", { "aria-label": label, onchange: showNewest }, options(pairs));
  const kind = select("Event", KINDS),
    area = select("Zone or line", []),
    period = select("Period", PERIODS);
  const name = select("Class", [["", "Any class"], ...run.classes.map((each) => [each, each])]);
  const chart = html("div", { id: "counts" }),
    list = html("div", { class: "events" });
  const query = (more) =>
    new URLSearchParams(
      Object.entries({ event: kind.value, name: name.value, area: area.value, ...more }).filter(([, value]) => value),
    );
  let newest = [],
    older = [],
    asked = 0,
    counts,
    countedFor;

  const more = button("Older", async () => {
    const page = await api(`${path}/events?${query({ before: [...newest, ...older].at(-1).id })}`);
    older = [...older, ...page];
    drawList([...newest, ...older]);
    more.hidden = !page.length;
  });
  const drawList = whenChanged((events) => {
    put(list, events.length ? events.map((each) => card(path, each)) : muted("No such event has been stored."));
    more.hidden = !events.length;
  });
  const drawChart = whenChanged((counts) => drawCounts(chart, counts));
  const drawAreaChoice = whenChanged((names) => {
    const chosen = area.value;
    put(area, options([["", "Anywhere"], ...names.map((each) => [each, each])]));
    area.value = names.includes(chosen) ? chosen : "";
    area.hidden = !names.length;
  });

  function showNewest() {
    older = [];
    return refresh();
  }

  async function refresh() {
    const turn = ++asked,
      areas = await api(`${path}/areas`);
    const fits = (each) =>
      each.points.length === 2 ? kind.value === "crossed" : ["entered", "left"].includes(kind.value);
    editor.show(areas);
    drawAreaChoice(areas.filter(fits).map((each) => each.name));
    const counted = kind.value === "ended" ? { event: "started" } : {};
    const events = await api(`${path}/events?${query()}`),
      wanted = query({ ...counted, hours: period.value });
    // Counting a month is work, so it is done again only every so often.
    const state = `${wanted} ${events.length} ${Math.floor(Date.now() / (400 * period.value))}`;
    const recounted = state !== countedFor && (await api(`${path}/counts?${wanted}`));
    if (turn !== asked) return;
    if (recounted) [counts, countedFor] = [recounted, state];
    // Once older ones are shown, new ones would leave a gap in between.
    if (!older.length) newest = events;
    drawList([...newest, ...older]);
    drawChart(counts, chart.clientWidth);
  }

  put(
    main,
    row(
      html("a", { class: "button", href: `#/camera/${camera.id}` }, "‹ Camera"),
      html("h1", {}, `${camera.name}: events`),
    ),
    row(kind, area, name),
    html(
      "div",
      { class: "pair" },
      editor.element,
      html("section", { class: "card" }, row(html("h2", {}, "Counts"), html("span", { class: "push" }, period)), chart),
    ),
    html("section", { class: "card" }, html("h2", {}, "Latest"), list, row(more)),
  );
  return refresh;
}

function card(path, event) {
  const words = { started: "appeared", ended: "went" }[event.event] ?? `${event.event} ${event.zone ?? event.line}`;
  const detail = event.direction
    ? `, going ${event.direction}`
    : event.seconds != null
      ? ` after ${Math.round(event.seconds)} s`
      : "";
  const picture = html("img", {
    src: `api/${path}/snapshots/${event.track}`,
    alt: "",
    loading: "lazy",
    onerror: () => picture.replaceWith(html("div", { class: "blank muted" }, "No snapshot")),
  });
  return html(
    "figure",
    { class: "event" },
    picture,
    html("figcaption", {}, `${event.class} ${words}${detail}`, muted(new Date(1000 * event.time).toLocaleString())),
  );
}
