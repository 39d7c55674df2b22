// Building the page. Text only ever becomes text nodes, so no name can become markup.

const NOTICE_MILLISECONDS = 5000;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return put(element, children);
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Replaces the children. The keyboard's focus passes to the new one that has the same `data-key`.
export function put(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement.dataset.key : null;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  return element;
}

export const row = (...children) => html("div", { class: "row" }, children);
export const muted = (...children) => html("p", { class: "muted" }, children);
export const chip = (text, tone = "") => html("span", { class: `chip ${tone}` }, text);
export const link = (text, href, attributes = {}) => html("a", { class: "button", href, ...attributes }, text);
export const jpeg = (base64) => `data:image/jpeg;base64,${base64}`;
export const versionName = (number) => (number ? `v${number}` : "the base");
export const withArticle = (noun) => `${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`;

export function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", "data-key": text, ...attributes, onclick }, text);
}

// For a button that changes the run. The second click of a double click would land on whatever has taken its place.
export function onSingleClick(action) {
  return (event) => event.detail <= 1 && action(event);
}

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
  noticeTimer = setTimeout(() => (notice.hidden = true), NOTICE_MILLISECONDS);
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

export function rectangle([left, top, right, bottom]) {
  return svg("rect", { class: "box", x: left, y: top, width: right - left, height: bottom - top });
}

// A box's label: above it, but always within `area`. `letters` is their height, in the same units.
export function tag(text, box, letters, area) {
  const [left, top, right] = area;
  const width = 0.7 * letters * text.length;
  const x = Math.max(Math.min(box[0], right - width), left + letters / 6);
  const y = Math.max(box[1] - letters / 3, top + 1.1 * letters);
  return svg("text", { class: "tag", x, y, "font-size": letters }, text);
}
