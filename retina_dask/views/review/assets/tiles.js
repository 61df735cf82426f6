// A photograph as a small card.

import { address, element, sentence } from "./common.js";

const EYES = { L: "left eye", R: "right eye" };
const DECIDED = { accept: "Accepted", reject: "Rejected" };

export function badges(tile) {
  return element(
    "span",
    { class: "badges" },
    element("span", { class: `badge ${tile.state}` }, sentence(tile.state)),
    tile.decision && element("span", { class: "badge decided" }, `${DECIDED[tile.decision]} in review`),
    tile.outlying.length > 0 && element("span", { class: "badge outlier" }, "Outlier"),
  );
}

export function whose(tile) {
  const parts = [tile.person && `Person ${tile.person}`, EYES[tile.laterality]];
  parts.push(tile.visit && `visit ${tile.visit}`);
  const text = parts.filter(Boolean).join(", ");
  return text && sentence(text);
}

export function card(tile, drawn = false) {
  const src = address(`rows/${tile.row}/${drawn ? "drawn" : "small"}.jpg`);
  const picture = element("img", { src, alt: "" });
  picture.onerror = () => picture.replaceWith("No picture");
  const line = (text, kind = "quiet") => text && element("span", { class: kind }, text);
  return element(
    "button",
    { class: "tile", "data-row": tile.row, "data-state": tile.state },
    element("span", { class: "frame" }, picture),
    line(tile.id, "id"),
    badges(tile),
    line(tile.flags.map((flag) => flag.title).join(", "), "flags"),
    line(whose(tile)),
    line(tile.value),
  );
}

// Bring every card of a row up to date, without loading its picture again.
export function restate(tile) {
  for (const shown of document.querySelectorAll(`[data-row="${tile.row}"]`)) {
    shown.dataset.state = tile.state;
    shown.querySelector(".badges").replaceWith(badges(tile));
  }
}
