import "./main.js";
import { call, optionalHtml, post } from "./api.js";
import { parse } from "./dom.js";
import { attempt } from "./notices.js";
import { go, page } from "./page.js";

const TYPING_PAUSE_MS = 300;

const form = document.getElementById("words");
const preview = document.getElementById("preview");
const untried = [...preview.childNodes];
// Verdicts by trace id. They outlast a change of words, but not of agent or kind.
const answers = new Map();
let checking = new AbortController();
let typing;

function describe() {
  const { way, ...monitor } = Object.fromEntries(new FormData(form));
  const examples = [...answers].map(([trace_id, verdict]) => ({ trace_id, verdict }));
  return { ...monitor, examples, kind: way === "template" ? null : way };
}

function showWay() {
  for (const fields of form.querySelectorAll("[data-way]")) {
    fields.disabled = fields.dataset.way !== form.elements.way.value;
  }
}

async function showGaps() {
  checking.abort();
  const { signal } = (checking = new AbortController());
  const query = new URLSearchParams({ agent: form.elements.agent_name.value });
  const gaps = await optionalHtml(`${location.pathname}/gaps?${query}`, signal);
  if (!signal.aborted) document.getElementById("gaps").replaceChildren(...(gaps?.children ?? []));
}

async function showPreview() {
  const before = [...preview.childNodes];
  preview.replaceChildren(document.getElementById("previewing").content.cloneNode(true));
  preview.scrollIntoView({ block: "nearest" });
  try {
    const response = await post(`${location.pathname}/preview`, describe());
    preview.replaceChildren(...parse(await response.text()).body.childNodes);
  } catch (error) {
    preview.replaceChildren(...before);
    throw error;
  }
  for (const radio of preview.querySelectorAll("input")) radio.checked = answers.get(radio.name) === radio.value;
}

async function create() {
  const { monitor } = await call("CreateMonitor", { project_id: page.dataset.project, monitor: describe() });
  await go(monitor.id);
}

form.addEventListener("change", ({ target }) => {
  if (!["agent_name", "way", "template"].includes(target.name)) return;
  answers.clear();
  preview.replaceChildren(...untried);
  showWay();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(form, event.submitter.value === "create" ? create : showPreview);
});
form.elements.agent_name.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(showGaps, TYPING_PAUSE_MS);
});
preview.addEventListener("change", ({ target }) => answers.set(target.name, target.value));
showWay();
showGaps();
