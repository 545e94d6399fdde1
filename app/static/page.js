// What every view shares: the server, the message line and the commands.

export const $ = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const fixed = (value, digits = 1) => (value == null ? "–" : value.toFixed(digits));
export const COLOURS = { lumen: "#ff8a33", eem: "#35c5f4", cursor: "#ffd479" };

/** Text is always put in as text, never as markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function nearest(values, wanted) {
  return values.reduce((best, value, k) => (Math.abs(value - wanted) < Math.abs(values[best] - wanted) ? k : best), 0);
}

export function say(text, error = false) {
  Object.assign($("message"), { textContent: text, className: error ? "error" : "" });
}

export async function api(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer, so nothing more is being saved.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server refused that (${response.status}).`);
  return answer;
}

let last = Promise.resolve();

/** Run actions one after another, so that each starts from what the one before has saved. */
export function inTurn(action) {
  last = last.then(action).catch((error) => say(error.message, true));
  return last;
}

let commands = [];

/** Each command is [keys, label, action]. Its action is given the number of the key that was pressed. */
export function setCommands(list) {
  commands = list;
  const names = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space", Escape: "Esc" };
  const buttons = list.map(([keys, label, action]) => {
    const shown = element("kbd", {}, keys.map((key) => names[key] ?? key).join(" "));
    const onclick = (event) => inTurn(() => action(Number(event.shiftKey !== keys.length > 1) % keys.length));
    return element("button", { onclick, onmousedown: (event) => event.preventDefault() }, shown, ` ${label}`);
  });
  $("keys").replaceChildren(...buttons);
}

addEventListener("keydown", (event) => {
  if (event.target.tagName === "INPUT") return void (["Escape", "Enter"].includes(event.key) && event.target.blur());
  const key = event.ctrlKey || event.metaKey ? event.key === "z" && "u" : event.key;
  const command = commands.find(([keys]) => keys.includes(key));
  if (!command || event.altKey) return;
  event.preventDefault();
  inTurn(() => command[2](command[0].indexOf(key)));
});

export function showTemplate(name, title) {
  document.querySelector("main").replaceChildren($(name).content.cloneNode(true));
  $("title").textContent = title;
}

/** A canvas's context, sized to the screen's own pixels and cleared. */
export function fresh(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  return canvas.getContext("2d");
}

export function stroke(context, points, colour, { close = false, width = 1.5 } = {}) {
  context.beginPath();
  let broken = true;
  for (const point of points) {
    if (point) context[broken ? "moveTo" : "lineTo"](...point);
    broken = !point;
  }
  if (close) context.closePath();
  Object.assign(context, { strokeStyle: colour, lineWidth: width * devicePixelRatio }).stroke();
}
