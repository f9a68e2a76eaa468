// How the page tells the user that something is under way, has worked, or was refused.

import { Refusal } from "./api.js";
import { element } from "./dom.js";

const TOAST_SECONDS = 8;

export function toast(text, { undo, bad = false } = {}) {
  const shown = element("div", { className: bad ? "toast bad" : "toast" }, text);
  if (undo) {
    const button = element("button", { className: "button small" }, "Undo");
    button.onclick = () => attempt(button, undo).then(() => shown.remove());
    shown.append(button);
  }
  document.getElementById("toasts")?.replaceChildren(shown);
  setTimeout(() => shown.remove(), 1000 * TOAST_SECONDS);
}

// Runs `work` once at a time for `source`. A refusal is shown in its form, or else in a toast.
export async function attempt(source, work) {
  if (source.ariaBusy) return;
  const problem = source.querySelector("[data-problem]");
  if (problem) problem.hidden = true;
  source.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!problem) return toast(`${error.message}.`, { bad: true });
    Object.assign(problem, { textContent: `${error.message}.`, hidden: false });
    problem.scrollIntoView({ block: "nearest" });
  } finally {
    source.ariaBusy = null;
  }
}

export function confirmed(question, consequence, verb) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("p").textContent = consequence;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export function revealSecret(secret) {
  const dialog = document.getElementById("secret");
  const text = dialog.querySelector("pre");
  text.textContent = secret;
  dialog.onclose = () => text.replaceChildren();
  dialog.showModal();
}
