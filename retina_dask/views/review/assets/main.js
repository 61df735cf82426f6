// Decisions, keys, and the way between the grid and one photograph.

import { ask, byId, commas, element, inTurn, say } from "./common.js";
import * as grid from "./grid.js";
import { describe } from "./panel.js";
import * as stage from "./stage.js";
import { restate } from "./tiles.js";

const DONE = { accept: "Accepted", reject: "Rejected", null: "Cleared the decision on" };
const viewer = byId("viewer");
const undoable = [];
let viewed;
let readOnly = false;

const inHand = () => (viewer.open ? viewed : grid.current());
const isAside = () => viewer.open && viewed.row !== grid.current()?.row;

function stand({ total, states, decisions, unsaved, changed, ...rest }) {
  const count = (n, word) => element("span", { class: word }, element("b", {}, commas(n)), ` ${word}`);
  const parts = Object.entries(states).filter(([, n]) => n).map(([state, n]) => count(n, state));
  const decided = count(decisions.accept + decisions.reject, "decided");
  byId("standing").replaceChildren(count(total, "in all"), ...parts, decided);
  for (const option of byId("filters").elements.grade.options) {
    option.hidden = Boolean(option.value) && !states[option.value];
  }
  readOnly = rest.readOnly;
  byId("read-only").hidden = !readOnly && !unsaved;
  byId("unsaved").textContent = unsaved ? `${commas(unsaved)} are held until the server stops.` : "";
  if (changed) byId("changed").hidden = false;
}

async function view(row) {
  viewed = await ask(`rows/${row}`);
  if (!viewer.open) {
    viewer.append(byId("said")); // Outside a modal dialog it would be neither seen nor read out.
    viewer.showModal();
  }
  describe(viewed);
  stage.show(viewed);
  if (!viewer.contains(document.activeElement)) byId("stage").focus();
  const place = `${commas(grid.position + 1)} of ${commas(grid.found())}`;
  byId("position").textContent = isAside() ? "Not in the list" : place;
  press();
  if (grid.following()) stage.readAhead(grid.following().row);
}

function press() {
  for (const decision of ["accept", "reject"]) {
    byId(decision).setAttribute("aria-pressed", viewed?.decision === decision);
    byId(decision).disabled = !viewed?.hasMaps;
  }
}

async function move(by) {
  if (!(await grid.moveTo(grid.position + by)) && !isAside()) return;
  if (viewer.open) await view(grid.current().row);
  else grid.focus();
}

async function save({ row, id }, decision) {
  const body = JSON.stringify({ id, decision });
  const answer = await ask(`rows/${row}`, {}, { method: "PUT", body }).catch((error) => {
    throw new Error(`Not saved: ${error.message}`);
  });
  restate(answer.tile);
  grid.update(answer.tile);
  if (viewed?.row === row) viewed.decision = decision;
  stand(answer.standing);
  press();
  return answer.before;
}

const tell = (message) => say(message + (readOnly ? ". Not saved in the store: download it." : ""));

async function decide(decision) {
  const tile = inHand();
  if (!tile) return;
  const before = await save(tile, decision);
  undoable.push({ tile, before, position: grid.position, selection: grid.selection() });
  tell(`${DONE[decision]} ${tile.id}`);
  if (decision && !isAside()) await move(1);
}

async function undo() {
  if (!undoable.length) return say("There is nothing to undo");
  const { tile, before, position, selection } = undoable.at(-1);
  await save(tile, before);
  undoable.pop();
  tell(`Undid the decision on ${tile.id}`);
  if (selection === grid.selection()) await grid.moveTo(position);
  if (viewer.open) await view(tile.row);
  else grid.focus();
}

async function turn(pages) {
  await grid.turnBy(pages);
  grid.focus();
}

const anywhere = {
  a: () => decide("accept"),
  r: () => decide("reject"),
  c: () => decide(null),
  u: undo,
  ArrowLeft: () => move(-1),
  ArrowRight: () => move(1),
  "?": () => byId("keys").showModal(),
};
const inViewer = {
  ...anywhere,
  ...Object.fromEntries([0, 1, 2, 3, 4].map((n) => [n + 1, () => stage.flip(n)])),
  v: stage.flipAll,
  "+": () => stage.zoom(1.5),
  "=": () => stage.zoom(1.5),
  "-": () => stage.zoom(1 / 1.5),
  0: stage.fit,
};
const inGrid = {
  ...anywhere,
  ArrowUp: () => move(-grid.columns()),
  ArrowDown: () => move(grid.columns()),
  n: () => turn(1),
  p: () => turn(-1),
  v: () => byId("drawn").click(),
  "/": () => byId("filters").elements.find.select(),
};
const PANS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };

document.onkeydown = (event) => {
  const typing = event.target.matches("select, input:not([type=checkbox])");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  let action = (viewer.open ? inViewer : inGrid)[key];
  if (viewer.open && event.shiftKey && PANS[key]) action = () => stage.pan(...PANS[key]);
  if (!action || (event.repeat && "arcu".includes(key))) return;
  // Nothing is decided unseen: the first key only shows which card is in hand.
  const unseen = !viewer.open && !grid.inGrid(event.target);
  if (unseen && ("arc".includes(key) || PANS[key])) action = grid.focus;
  event.preventDefault();
  inTurn(action);
};

const search = () => inTurn(grid.search);
let typing;
byId("filters").oninput = ({ target }) => {
  clearTimeout(typing);
  if (target.id === "drawn") grid.draw();
  else typing = setTimeout(search, target.type === "search" ? 150 : 0);
};
byId("filters").onsubmit = (event) => {
  event.preventDefault();
  clearTimeout(typing);
  search();
  inTurn(grid.focus);
};
// A dialog that closes gives the focus back to the card that opened it, which is no longer in hand.
byId("grid").addEventListener("focusin", ({ target }) => viewed || grid.pointAt(target));
document.addEventListener("click", ({ target }) => {
  const tile = target.closest(".tile");
  if (tile && grid.inGrid(tile)) grid.pointAt(tile);
  if (tile) inTurn(() => view(Number(tile.dataset.row)));
});
viewer.onclose = () => {
  if (viewer.open) return;
  viewed = null;
  document.body.append(byId("said"));
  grid.focus();
};
byId("page").onchange = ({ target }) => inTurn(() => grid.turnTo(Math.round(target.value) - 1));

const pressed = (decision) => decide(viewed.decision === decision ? null : decision);
const buttons = {
  accept: () => pressed("accept"),
  reject: () => pressed("reject"),
  undo,
  previous: () => move(-1),
  next: () => move(1),
  close: () => viewer.close(),
  earlier: () => turn(-1),
  later: () => turn(1),
  more: () => turn(1),
  "show-keys": anywhere["?"],
  reload: () => location.reload(),
};
for (const [id, action] of Object.entries(buttons)) byId(id).onclick = () => inTurn(action);

grid.recall();
search();
inTurn(async () => stand(await ask("standing")));
setInterval(() => document.hidden || ask("standing").then(stand, () => {}), 5000);
