// Corrects one trace of a monitor's list, or all that are selected, and offers to undo that.

import { call } from "./api.js";
import { on } from "./dom.js";
import { attempt, toast } from "./notices.js";
import { refresh } from "./page.js";

on("change", "[data-marking] [data-all]", (all) => {
  for (const box of all.closest("[data-marking]").querySelectorAll("li input")) box.checked = all.checked;
});

on("click", "[data-mark]", (button) => {
  const { correction, done, ...ids } = JSON.parse(button.dataset.mark);
  const list = button.closest("[data-marking]");
  const reason = list.querySelector("[name=reason]");
  const boxes = button.closest("li")?.querySelectorAll("input") ?? list.querySelectorAll("li :checked");
  const traceIds = [...boxes].map((box) => box.value);

  async function undo() {
    for (const trace_id of traceIds) await call("UndoCorrection", { ...ids, trace_id });
    await refresh();
  }

  attempt(button, async () => {
    const corrections = traceIds.map((trace_id) => ({ ...correction, trace_id, reason: reason.value || null }));
    await call("CorrectTraces", { ...ids, corrections });
    for (const box of list.querySelectorAll(":checked")) box.checked = false;
    reason.value = "";
    await refresh();
    toast(`${traceIds.length} ${traceIds.length === 1 ? "trace" : "traces"} ${done}.`, { undo });
  });
});
