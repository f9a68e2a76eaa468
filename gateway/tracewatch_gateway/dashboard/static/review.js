import "./main.js";
import { call } from "./api.js";
import { on } from "./dom.js";
import { attempt } from "./notices.js";

const review = document.getElementById("review");
const ids = JSON.parse(review.dataset.ids);
// The last card is the one that ends the round.
const cards = review.querySelectorAll("article");
// For each card passed, whether it was answered rather than skipped.
const passed = [];

function show() {
  const position = passed.length;
  cards.forEach((card, index) => (card.hidden = index !== position));
  cards[position].focus({ preventScroll: true });
  scrollTo(0, 0);
  showEvidence();
  review.querySelector("progress").value = position;
  review.querySelector("[data-back]").disabled = position === 0;
  for (const button of review.querySelectorAll("[data-answer], [data-skip]")) {
    button.disabled = !cards[position].dataset.trace;
  }
}

function showEvidence() {
  const mark = cards[passed.length].querySelector("mark");
  if (mark?.getBoundingClientRect().bottom > innerHeight) mark.scrollIntoView({ block: "center" });
}

function requestAt(position) {
  return { ...ids, trace_id: cards[position].dataset.trace };
}

// A key pressed while an answer is being saved is dropped: its trace has not been seen yet.
async function step(work) {
  if (review.ariaBusy) return;
  await attempt(review, work);
  show();
}

on("click", "[data-answer]", (button) =>
  step(async () => {
    await call("CorrectTrace", { ...requestAt(passed.length), ...JSON.parse(button.dataset.answer) });
    passed.push(true);
  }),
);
on("click", "[data-skip]", () => step(() => passed.push(false)));
on("click", "[data-back]", () =>
  step(async () => {
    if (passed.at(-1)) await call("UndoCorrection", requestAt(passed.length - 1));
    passed.pop();
  }),
);
on("click", "[data-again]", () => location.reload());

addEventListener("load", showEvidence);
addEventListener("keydown", (event) => {
  if (event.metaKey || event.ctrlKey || event.altKey || event.repeat) return;
  review.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
});
