// Groups and the order of cards. Each change is applied to the board as it is stored at that moment.

import "./main.js";
import "./board_gaps.js";
import { Refusal, call } from "./api.js";
import { on } from "./dom.js";
import { attempt, confirmed, toast } from "./notices.js";
import { cancelUpdate, go, page, refresh } from "./page.js";

const STALE = 412;
const MAX_TRIES = 5;
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

const view = document.getElementById("board");

async function change(edit, tries = 1) {
  const project_id = page.dataset.project;
  const { etag, ...board } = await call("GetBoard", { project_id });
  const group = board.groups.find(({ id }) => id === view.dataset.group);
  if (view.dataset.group && !group) throw new Refusal("This group was deleted");
  edit(board, group);
  return call("ReplaceBoard", { ...board, project_id, if_match: etag }).catch((error) => {
    if (error.status !== STALE || tries === MAX_TRIES) throw error;
    return change(edit, tries + 1);
  });
}

function openTab(groupId) {
  const url = new URL(location.href);
  if (groupId) url.searchParams.set("group", groupId);
  else url.searchParams.delete("group");
  return go(url);
}

// Each gives the id of the group to show afterwards, if that is another.
const forms = {
  async addGroup({ name }) {
    return (await change((board) => board.groups.push({ name: name.value }))).groups.at(-1).id;
  },
  async renameGroup({ name }) {
    await change((_, group) => (group.name = name.value));
  },
  async setMembers(inputs) {
    const toggled = (to) => [...inputs].filter((box) => box.checked === to && box.defaultChecked !== to);
    const [added, removed] = [true, false].map((to) => toggled(to).map((box) => box.value));
    await change((_, group) => {
      group.monitor_ids = [...group.monitor_ids.filter((id) => !removed.includes(id)), ...added];
    });
  },
};

on("submit", "[data-board]", (form, event) => {
  event.preventDefault();
  attempt(form, async () => {
    const groupId = await forms[form.dataset.board](form.elements);
    form.closest("dialog").close();
    await openTab(groupId ?? view.dataset.group);
  });
});

on("click", "[data-delete-group]", async (button) => {
  if (!(await confirmed("Delete this group?", "Its monitors stay in All monitors.", "Delete"))) return;
  attempt(button, async () => {
    await change((board, group) => board.groups.splice(board.groups.indexOf(group), 1));
    await openTab();
  });
});

let saving = Promise.resolve();

// Saves a card's place beside its neighbour, which leaves cards that a filter hides where they are.
function savePlace(card) {
  const { key } = card.dataset;
  const before = card.previousElementSibling?.dataset.key;
  const after = card.nextElementSibling?.dataset.key;
  const place = (ids) => {
    const others = ids.filter((id) => id !== key);
    return others.toSpliced(before ? others.indexOf(before) + 1 : Math.max(others.indexOf(after), 0), 0, key);
  };
  const save = (board, group) => {
    if (group) group.monitor_ids = place(group.monitor_ids);
    else board.monitor_order = place([...new Set([...board.monitor_order, ...view.dataset.monitors.split(" ")])]);
  };
  view.ariaBusy = "true";
  const mine = (saving = saving.then(async () => {
    await change(save).catch((error) => toast(`${error.message}.`, { bad: true }));
    if (saving !== mine) return;
    view.ariaBusy = null;
    if (!dragged) refresh();
  }));
}

on("keydown", ".grip", (grip, event) => {
  const card = grip.closest(".card");
  const cards = [...card.parentElement.children];
  const step = STEPS[event.key];
  const target = cards[cards.indexOf(card) + step];
  if (!target) return;
  event.preventDefault();
  cancelUpdate();
  // The neighbour moves, so that the card keeps the focus.
  card[step > 0 ? "before" : "after"](target);
  card.scrollIntoView({ block: "nearest" });
  document.getElementById("moved").textContent = `Position ${cards.indexOf(target) + 1} of ${cards.length}`;
  savePlace(card);
});

let dragged;

on("dragstart", ".card", (card, event) => {
  cancelUpdate();
  dragged = card;
  event.dataTransfer.effectAllowed = "move";
  event.dataTransfer.setData("application/x-tracewatch-monitor", card.dataset.key);
  card.classList.add("dragged");
});

on("dragover", ".cards", (_, event) => {
  if (!dragged) return;
  event.preventDefault();
  const over = event.target.closest(".card");
  if (!over || over === dragged) return;
  const isLater = dragged.compareDocumentPosition(over) & Node.DOCUMENT_POSITION_FOLLOWING;
  over[isLater ? "after" : "before"](dragged);
});

on("drop", ".cards", (_, event) => {
  event.preventDefault();
  if (dragged) savePlace(dragged);
});

on("dragend", ".card", (card) => {
  card.classList.remove("dragged");
  dragged = undefined;
  if (!view.ariaBusy) refresh();
});
