// The filters, and one page of what they find.

import { ask, byId, commas, element } from "./common.js";
import { card } from "./tiles.js";

const form = byId("filters");
const list = byId("grid");
let query = {};
let page = { found: 0, start: 0, size: 1, tiles: [] };

// The place of the photograph in hand, among all that were found.
export let position = 0;
export const found = () => page.found;
export const current = () => page.tiles[position - page.start];
export const inGrid = (node) => list.contains(node);
export const columns = () => getComputedStyle(list).gridTemplateColumns.split(" ").length;

// The address keeps the filters, but never what was sought: it goes into the browser's history.
export function recall() {
  for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
    const field = form.elements[name];
    if (field?.type === "checkbox") field.checked = true;
    else if (field) field.value = value;
  }
}

export async function search() {
  const { find, ...filters } = Object.fromEntries([...new FormData(form)].filter(([, v]) => v));
  history.replaceState(null, "", `#${new URLSearchParams(filters)}`);
  query = { ...filters, find: find ?? "", turn: Math.random() };
  await load(0);
  point(0);
}

async function load(start) {
  list.setAttribute("aria-busy", true);
  page = await ask("tiles", { ...query, start }).finally(() => list.removeAttribute("aria-busy"));
  const { found, size, tiles } = page;
  const last = page.start + tiles.length;
  const range = found > size ? `${commas(page.start + 1)} to ${commas(last)} of ` : "";
  byId("found").textContent = found
    ? `${range}${commas(found)} photograph${found === 1 ? "" : "s"}`
    : "No photograph fits these filters.";
  byId("page").value = page.start / size + 1;
  byId("pages").textContent = `of ${commas(Math.ceil(found / size))}`;
  byId("earlier").disabled = page.start === 0;
  byId("later").disabled = byId("more").hidden = last >= found;
  document.body.classList.toggle("one-page", found <= size);
  draw();
}

export function draw() {
  const focused = inGrid(document.activeElement);
  for (const picture of list.querySelectorAll("img")) picture.removeAttribute("src");
  const drawn = byId("drawn").checked;
  list.replaceChildren(...page.tiles.map((tile) => element("li", {}, card(tile, drawn))));
  point(position);
  if (focused) focus();
}

// One card is in the tab order; the arrows reach the others.
function point(place) {
  position = place;
  list.querySelectorAll(".tile").forEach((tile, n) => {
    tile.tabIndex = page.start + n === position ? 0 : -1;
  });
}

export const focus = () => list.querySelector('[tabindex="0"]')?.focus();

export function pointAt(node) {
  point(page.start + [...list.children].indexOf(node.closest("li")));
}

// False if there is no such place.
export async function moveTo(place) {
  if (place < 0 || place >= page.found) return false;
  if (place < page.start || place >= page.start + page.size) await load(place);
  point(place);
  return true;
}

export async function turnTo(number) {
  const last = Math.ceil(page.found / page.size) - 1;
  await moveTo(Math.min(Math.max(number, 0), last) * page.size);
  scrollTo(0, 0);
}

export const turnBy = (pages) => turnTo(page.start / page.size + pages);
export const following = () => page.tiles[position - page.start + 1];
export const selection = () => query.turn;

export function update({ row, state, decision }) {
  const known = page.tiles.find((tile) => tile.row === row);
  if (known) Object.assign(known, { state, decision });
}
