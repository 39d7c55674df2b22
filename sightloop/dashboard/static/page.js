// What every view needs. Text only ever becomes text nodes, so no name can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return put(element, children);
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const row = (...children) => html("div", { class: "row" }, children);
export const muted = (...children) => html("p", { class: "muted" }, children);
export const chip = (text, tone = "") => html("span", { class: `chip ${tone}` }, text);
export const button = (text, onclick, attributes = {}) => html("button", { ...attributes, onclick }, text);
export const jpeg = (base64) => `data:image/jpeg;base64,${base64}`;
export const versionName = (number) => (number ? `v${number}` : "the base");

export function clock(seconds) {
  if (seconds >= 172800) return `${(seconds / 86400).toFixed(1)} d`;
  if (seconds >= 3600) return `${(seconds / 3600).toFixed(1)} h`;
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

let noticeTimer;
export function notify(text) {
  const notice = put(document.querySelector("#notice"), text);
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), 4000);
}

export async function api(path, body) {
  const sending = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, sending).catch(() => {
    throw new Error("sightloop doesn't answer. It may have stopped.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

// Until the view is left, and only while it can be seen. The next round waits for the last, so nothing piles up.
export async function repeat(signal, milliseconds, work) {
  while (!signal.aborted) {
    const failed = !document.hidden && (await work().then(() => false, (error) => (notify(error.message), true)));
    await new Promise((wake) => setTimeout(wake, failed ? 2000 : milliseconds));
  }
}

// Redraws only on a change, so that a button isn't replaced under the pointer.
export function whenChanged(draw) {
  let last;
  return (...values) => {
    const now = JSON.stringify(values);
    if (now !== last) draw(...values);
    last = now;
  };
}

export const rectangle = ([left, top, right, bottom]) =>
  svg("rect", { class: "box", x: left, y: top, width: right - left, height: bottom - top });
