// Marks the cards whose agent's traces lack something. That takes a scan of the traces, so it is
// read apart from the board, and less often.

import { optionalHtml } from "./api.js";
import { page } from "./page.js";

const READ_EVERY_MS = 60_000;

let marks = new Map();
let readAt = -Infinity;
let readFor;

function show() {
  for (const slot of page.querySelectorAll("[data-slot]")) {
    const wanted = marks.get(slot.dataset.slot) ?? [];
    if (slot.firstChild !== (wanted[0] ?? null)) slot.replaceChildren(...wanted);
  }
}

async function update() {
  show();
  const { monitors } = document.getElementById("board").dataset;
  if (!monitors || (monitors === readFor && Date.now() - readAt < READ_EVERY_MS)) return;
  [readFor, readAt] = [monitors, Date.now()];
  const found = await optionalHtml(`${location.pathname}/gaps`);
  if (!found) return;
  marks = new Map([...found.children].map((card) => [card.dataset.for, [...card.children]]));
  show();
}

page.addEventListener("refreshed", update);
update();
