// Keeps the page current: the server renders it again, and what differs is put in place.

import { morph, on, parse } from "./dom.js";

export const page = document.getElementById("page");
const stale = document.getElementById("stale");

let loading = new AbortController();
let timer;

// Reads the page's address again, and says whether that worked. A later refresh cancels this one.
export async function refresh() {
  loading.abort();
  clearTimeout(timer);
  const { signal } = (loading = new AbortController());
  try {
    const response = await fetch(location.href, { signal });
    const fresh = parse(await response.text());
    const freshPage = fresh.getElementById("page");
    stale.hidden = response.status < 500 || page.dataset.kind === freshPage?.dataset.kind;
    if (response.status >= 500) return false;
    if (freshPage?.dataset.kind !== page.dataset.kind) {
      location.reload();
      return true;
    }
    morph(page, freshPage);
    document.title = fresh.title;
    page.dispatchEvent(new Event("refreshed"));
    return true;
  } catch {
    if (!signal.aborted) stale.hidden = false;
    return signal.aborted;
  } finally {
    if (!signal.aborted) {
      document.body.classList.remove("loading");
      schedule();
    }
  }
}

// Opens another address. One that differs only in its query is shown without leaving the page.
export async function go(address) {
  const url = new URL(address, location.href);
  document.body.classList.add("loading");
  if (url.pathname !== location.pathname) return location.assign(url);
  if (url.href !== location.href) history.pushState(null, "", url);
  if (await refresh()) showFilters();
  else location.reload();
}

// Drops an update that is on its way, before a change that it would undo on the screen.
export function cancelUpdate() {
  loading.abort();
  schedule();
}

function schedule() {
  clearTimeout(timer);
  const seconds = Number(page.dataset.live);
  if (seconds) timer = setTimeout(() => (isHeld() ? schedule() : refresh()), 1000 * seconds);
}

// Nothing moves under the pointer, or while the user is in the middle of something.
function isHeld() {
  const busy = "[data-hold]:hover, [data-hold] :checked, [aria-busy], .dragged";
  return document.hidden || page.querySelector(busy);
}

// The field being typed in is left alone: setting it would move the caret, or cut a date short.
function showFilters() {
  for (const option of page.querySelectorAll("[data-filters] option")) option.selected = option.defaultSelected;
  for (const input of page.querySelectorAll("[data-filters] input:not(:focus)")) input.value = input.defaultValue;
}

function applyFilters(form, event) {
  event.preventDefault();
  // A date changes at each digit of its year.
  if (!form.checkValidity()) return;
  const entries = [...new FormData(form)];
  // Where a name repeats, even a blank value holds a place.
  const repeats = (name) => entries.filter(([other]) => other === name).length > 1;
  const query = new URLSearchParams(entries.filter(([name, value]) => value || repeats(name)));
  go(`${location.pathname}?${query}`);
}

on("change", "[data-filters]", applyFilters);
on("submit", "[data-filters]", applyFilters);

on("click", "a[href]:not([download], [target], [href^='#'])", async (link, event) => {
  if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const turned = link.matches("[data-turn]") && link.closest(".panel");
  await go(link.href);
  if (turned && turned.getBoundingClientRect().top < 0) turned.scrollIntoView();
});

addEventListener("popstate", () => go(location.href));
addEventListener("pageshow", () => document.body.classList.remove("loading"));
schedule();
