// Brings the chosen span, and the turn or detail that goes with it, into view.

import "./main.js";
import { page } from "./page.js";

let revealed;

function reveal() {
  // Turning a page of spans or turns leaves the choice as it is.
  const query = new URLSearchParams(location.search);
  const choice = ["span", "view", "turn", "at"].map((name) => query.get(name) ?? "").join("\n");
  if (choice === revealed) return;
  revealed = choice;

  const row = page.querySelector(".spans [aria-current]");
  if (row) showInTree(row);
  const turn = page.querySelector(".turn[aria-current]");
  if (turn) return turn.scrollIntoView({ block: turn.offsetHeight < innerHeight ? "center" : "start" });
  if (!choice.trim()) return;
  const detail = document.getElementById("detail");
  detail.querySelector("header").scrollIntoView({ block: "nearest" });
  row?.scrollIntoView({ block: "nearest" });
}

function showInTree(row) {
  const tree = row.parentElement;
  const top = row.offsetTop - tree.scrollTop;
  if (top < 0 || top + row.offsetHeight > tree.clientHeight) tree.scrollTop = row.offsetTop - tree.clientHeight / 2;
}

// Before a turn's link is followed, so that Back returns to that turn.
function rememberTurn({ target }) {
  const turn = target.closest(".turn :is(header, footer) a:not([download])")?.closest(".conversation-view .turn");
  if (!turn) return;
  const url = new URL(location.href);
  url.searchParams.set("at", turn.dataset.number);
  history.replaceState(null, "", url);
}

// The browser would restore a position before the page has its turns back.
history.scrollRestoration = "manual";
document.addEventListener("click", rememberTurn, { capture: true });
page.addEventListener("refreshed", reveal);
addEventListener("load", reveal);
