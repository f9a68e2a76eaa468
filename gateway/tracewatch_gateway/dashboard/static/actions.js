// Buttons and forms that call an RPC. Their `data-call` holds:
//   method, request  the RPC and its request, to which a form adds its fields
//   confirm          a question, its consequence and the verb to agree with, asked first
//   done             what to say afterwards
//   reveal           the key of a secret in the answer, to show once
//   then             where to go afterwards; `{name}` is the id of that object in the answer

import { call, post, prefix } from "./api.js";
import { on } from "./dom.js";
import { attempt, confirmed, revealSecret, toast } from "./notices.js";
import { go, refresh } from "./page.js";

async function act(source, fields = {}) {
  const { method, request, confirm, done, reveal, then } = JSON.parse(source.dataset.call);
  if (confirm && !(await confirmed(...confirm))) return;
  await attempt(source, async () => {
    const answer = await call(method, { ...request, ...fields });
    source.closest("dialog")?.close();
    if (done) toast(done);
    if (answer[reveal]) revealSecret(answer[reveal]);
    await (then ? go(then.replace(/\{(\w+)\}/, (_, name) => answer[name].id)) : refresh());
  });
}

function readFields(form) {
  const fields = {};
  for (const input of form.querySelectorAll("[name]")) {
    const { name, type, value } = input;
    if (type === "checkbox") (fields[name] ??= []).push(...(input.checked ? [value] : []));
    else if (type === "number") fields[name] = value ? value / ("percent" in input.dataset ? 100 : 1) : null;
    else fields[name] = value || (type === "select-one" ? null : "");
  }
  return fields;
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
}

on("click", "button[data-call]", (button) => act(button));
on("submit", "form[data-call]", (form, event) => {
  event.preventDefault();
  act(form, readFields(form));
});

on("click", "[data-open]", (button) => {
  const dialog = document.getElementById(button.dataset.open);
  dialog.querySelector("form").reset();
  dialog.querySelector("[data-problem]").hidden = true;
  dialog.showModal();
});
on("click", "[data-close]", (button) => button.closest("dialog").close());

on("click", "*", (clicked) => closeMenus(!clicked.closest("a, button") && clicked.closest(".menu")));
on("keydown", ".menu[open]", (menu, event) => {
  if (event.key !== "Escape") return;
  closeMenus();
  menu.querySelector("summary").focus();
});

on("click", "[data-copy]", async (button) => {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  // Without TLS a page has no clipboard, and the selected text is left for the user to copy.
  const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

on("click", "[data-sign-out]", (button) =>
  attempt(button, async () => {
    await post(`${prefix}/sign-out`);
    location.assign(`${prefix}/sign-in`);
  }),
);
