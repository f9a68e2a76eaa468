// Shows the values under the pointer, which it reads from the table beneath the chart.

import { element, on } from "./dom.js";

const tooltip = document.getElementById("tooltip");
const GAP = 14;

on("pointermove", ".plot", (plot, event) => {
  const table = plot.closest(".chart").querySelector("table");
  const { rows } = table.tBodies[0];
  const { left, width } = plot.getBoundingClientRect();
  const under = Math.floor(((event.clientX - left) / width) * rows.length);
  const index = Math.max(0, Math.min(rows.length - 1, under));
  plot.querySelector(".cursor").style.translate = `${((index + 0.5) / rows.length) * width}px`;

  const [date, ...values] = [...rows[index].cells].map((cell) => cell.textContent);
  const [, ...names] = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  const lines = values.map((value, n) => value && element("p", {}, names[n], element("b", {}, value)));
  tooltip.replaceChildren(element("b", {}, date), ...lines);
  tooltip.hidden = false;
  const x = event.clientX > innerWidth / 2 ? event.clientX - tooltip.offsetWidth - GAP : event.clientX + GAP;
  const y = Math.min(event.clientY + GAP, innerHeight - tooltip.offsetHeight - GAP);
  tooltip.style.translate = `${Math.max(x, 0)}px ${y}px`;
});

on("pointerout", ".plot", () => (tooltip.hidden = true));
