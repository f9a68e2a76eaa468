// What every page has. A page with a script of its own imports this one.

import "./actions.js";
import "./marking.js";
import "./tooltips.js";
import { prefix } from "./api.js";
import { page } from "./page.js";

const YEAR_SECONDS = 365 * 24 * 3600;

// So that the dashboard's front door opens the project that was open last.
if (page.dataset.project) {
  document.cookie = `tracewatch_project=${page.dataset.project}; Path=${prefix}; Max-Age=${YEAR_SECONDS}; SameSite=Lax`;
}
