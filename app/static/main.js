// The work list, and which view the address asks for.

import { $, api, element, fixed, inTurn, say, setCommands, showTemplate } from "./page.js";
import { showPair } from "./pair.js";
import { showPullback } from "./pullback.js";

async function showWork() {
  const work = await api("work");
  showTemplate("work", "");
  $("reader").textContent = [work.reader, work.lock && `the study is ${work.lock}`].filter(Boolean).join(" · ");
  const fill = (id, rows) =>
    $(id).tBodies[0].replaceChildren(...rows.map((cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)))));
  const stateOf = (row) => {
    if (row.failure) return element("span", { className: "failed" }, `Failed: ${row.failure}`);
    if (row.approved_by) return `Approved by ${row.approved_by}`;
    return row.reader ? `${row.record_approved ? "Approved" : "Begun"} by ${row.reader}` : "Unreviewed";
  };
  fill("pullbacks", work.pullbacks.map((row) => [
    row.opens ? element("a", { href: `#pullbacks/${row.id}` }, row.id) : row.id,
    row.subject,
    row.vessel,
    row.opens ? `${fixed(row.uncertainty, 2)} mm` : "",
    stateOf(row),
  ]));
  fill("pairs", work.pairs.map((row) => [
    element("a", { href: `#pairs/${row.id}` }, row.title),
    fixed(row.confidence, 2),
    row.confirmed_by ? `Confirmed by ${row.confirmed_by}` : row.reason || "Not confirmed",
  ]));
  const links = [...document.querySelectorAll("main a")];
  const move = (key) => links.at((links.indexOf(document.activeElement) + (key ? 1 : -1)) % links.length)?.focus();
  setCommands([[["ArrowUp", "ArrowDown"], "Choose; Enter opens", move]]);
  links[0]?.focus();
}

let view;

async function route() {
  view?.close?.();
  say("");
  const [kind, id] = location.hash.slice(1).split("/");
  view = await ({ pullbacks: showPullback, pairs: showPair }[kind] ?? showWork)(encodeURIComponent(id));
  document.body.dataset.ready = location.hash;
}

addEventListener("hashchange", () => inTurn(route));
addEventListener("resize", () => view?.draw());
inTurn(route);
