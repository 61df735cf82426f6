// What is known of the photograph in view.

import { byId, commas, element } from "./common.js";
import { badges, card, whose } from "./tiles.js";

const ENDINGS = { one: "st", two: "nd", few: "rd", other: "th" };
const ordinals = new Intl.PluralRules("en", { type: "ordinal" });
const heading = (text) => element("h3", {}, text);

function strip([low, first, median, third, high, value]) {
  const mark = (kind, from, to) => {
    const part = element("i", { class: kind });
    part.style.left = `${from}%`;
    if (to !== undefined) part.style.right = `${100 - to}%`;
    return part;
  };
  const parts = [mark("range", low, high), mark("box", first, third), mark("median", median)];
  return element("span", { class: "strip" }, parts, mark("own", value));
}

function numbers(title, rows) {
  if (!rows?.length) return [];
  const line = ({ title, meaning, value, unit, centile, median, strip: marks }) =>
    element(
      "tr",
      {},
      element("th", { scope: "row", title: meaning }, title),
      element("td", { class: "value" }, value, unit && element("small", {}, ` ${unit}`)),
      element("td", { class: "against", title: marks ? `Median ${median}` : "" }, marks && strip(marks)),
      element("td", { class: "centile" }, marks && `${centile}${ENDINGS[ordinals.select(centile)]}`),
    );
  return [heading(title), element("table", { class: "numbers" }, rows.map(line))];
}

function faults({ flags, outlying, remarks }) {
  const lines = [
    ...flags.map(({ title, meaning }) => [element("b", {}, `${title}. `), meaning && `${meaning}.`]),
    ...outlying.map((title) => [element("b", {}, "Outlier. "), `${title} is far from that of the other photographs.`]),
    ...remarks,
  ];
  return element("ul", { class: "remarks" }, lines.map((line) => element("li", {}, line)));
}

function others({ others, otherCount }) {
  if (!otherCount) return [];
  const some = otherCount > others.length ? `${others.length} of ` : "";
  const cards = others.map((tile) => element("li", {}, card({ ...tile, person: null })));
  return [
    heading(`This person's other photographs (${some}${commas(otherCount)})`),
    element("ul", { id: "others", class: "grid" }, cards),
  ];
}

export function describe(detail) {
  const open = byId("panel").querySelector("details")?.open;
  const cells = ([name, value]) => element("tr", {}, element("th", {}, name), element("td", {}, value));
  const ranked = [...(detail.measures ?? []), ...(detail.qualities ?? [])].some((one) => one.strip);
  const key = "The dot is this photograph, with its centile among the usable ones. " +
    "The box holds half of them, and the line nine in ten.";
  const parts = element(
    "div",
    {},
    element(
      "header",
      { "data-row": detail.row },
      element("h2", { id: "title" }, detail.id),
      element("p", { class: "quiet" }, [whose(detail), detail.site].filter(Boolean).join(" · ")),
      badges(detail),
    ),
    faults(detail),
    numbers("Vessels", detail.measures),
    numbers("Quality", detail.qualities),
    ranked && element("p", { class: "quiet small" }, key),
    others(detail),
    element(
      "details",
      open ? { open } : {},
      element("summary", {}, "Every column"),
      element("table", { class: "columns" }, detail.columns.map(cells)),
    ),
  );
  byId("panel").replaceChildren(parts);
}
