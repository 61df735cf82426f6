// One photograph with its layers, to zoom and drag. Everything is in the photograph's pixels.

import { address, ask, byId, element, say, sentence, shape } from "./common.js";

const MOST_ZOOM = 16;
const stage = byId("stage");
const picture = byId("picture");
const switches = [...byId("layers").querySelectorAll("input")];
const fingers = new Map();
let size = [1, 1];
let view = { scale: 1, x: 0, y: 0 };
let fitted = true;
let makers = {};
let made = {};
let bare = false;
let ahead;

const image = (row, name, alt = "") => element("img", { src: address(`rows/${row}/${name}`), alt });
const photograph = (row) => Object.assign(image(row, "photograph.jpg", "The photograph"), { row });

export function readAhead(row) {
  if (ahead?.row !== row) ahead = photograph(row);
}

export function show(detail) {
  const { row, shapes, hasMaps } = detail;
  const base = ahead?.row === row ? ahead : photograph(row);
  ahead = null;
  for (const old of picture.querySelectorAll("img")) {
    old.onload = old.onerror = null;
    old.removeAttribute("src");
  }
  picture.replaceChildren(base);
  picture.dataset.shows = row;
  byId("lack").hidden = true;
  base.onload = () => resize(detail.width ?? base.naturalWidth, detail.height ?? base.naturalHeight);
  base.onerror = () => doWithout(base, detail);
  resize(detail.width ?? 1, detail.height ?? 1);
  if (base.complete) (base.naturalWidth ? base.onload : base.onerror)();

  byId("width-unit").textContent = detail.widthUnit;
  made = {};
  makers = {
    vessels: hasMaps && (() => image(row, "vessels.png")),
    kinds: detail.hasKinds && (() => image(row, "kinds.png")),
    disc: (shapes.disc || shapes.fovea) && (() => drawing(landmarks(shapes))),
    zones: shapes.zones && (() => drawing(zones(shapes.zones))),
    trunks: detail.hasTrunks && (() => trunks(row)),
  };
  const [vessels, kinds] = switches;
  if (hasMaps && kinds.checked && !detail.hasKinds) [vessels.checked, kinds.checked] = [true, false];
  bare = false;
  layer();
}

async function doWithout(base, { row, hasMaps }) {
  base.replaceWith(hasMaps ? image(row, "field.png", "The field of view") : "");
  const why = await ask(`rows/${row}/photograph.jpg`).catch((error) => error.message);
  if (picture.dataset.shows !== String(row)) return;
  byId("lack").textContent = `${sentence(why)}.${hasMaps ? " What was stored is shown alone." : ""}`;
  byId("lack").hidden = false;
}

// A layer is fetched when it is first switched on.
function layer() {
  for (const box of switches) {
    const { name } = box;
    box.disabled = !makers[name];
    if (box.checked && makers[name] && !made[name]) {
      made[name] = makers[name]();
      made[name].setAttribute("class", `layer ${name}`);
      picture.append(made[name]);
    }
    made[name]?.classList.toggle("off", bare || !box.checked);
  }
}

export const flip = (number) => switches[number].click();

export function flipAll() {
  bare = !bare;
  layer();
}

// Pixel centres are whole numbers.
const drawing = (shapes) => shape("svg", { viewBox: `-0.5 -0.5 ${size.join(" ")}` }, shapes);

function landmarks({ disc, fovea, outline }) {
  const cross = ([x, y], share, arm = share * Math.min(...size)) =>
    shape("path", { d: `M${x - arm} ${y}h${2 * arm}M${x} ${y - arm}v${2 * arm}` });
  return [shape("polygon", { points: outline }), disc && cross(disc, 0.006), fovea && cross(fovea, 0.02)];
}

function zones({ centre: [cx, cy], radii }) {
  const inwards = cx < size[0] / 2 ? 1 : -1;
  const name = (text, n) => shape("text", { x: cx + (inwards * (radii[n] + radii[n + 1])) / 2, y: cy }, text);
  return [...radii.map((r) => shape("circle", { cx, cy, r })), name("B", 0), name("C", 1)];
}

function trunks(row) {
  const drawn = drawing([]);
  const draw = ({ kind, points, width, labelAt: [x, y] }) => {
    const lines = ["casing", kind].map((name) => shape("polyline", { class: name, points }));
    drawn.append(...lines, shape("text", { x, y }, String(width)));
  };
  ask(`rows/${row}/trunks`).then(
    (found) => found.forEach(draw),
    (error) => say(sentence(error.message), true),
  );
  return drawn;
}

const fitting = () => Math.min(stage.clientWidth / size[0], stage.clientHeight / size[1]);

function resize(...wanted) {
  size = wanted;
  fit();
}

export function fit() {
  place(fitting(), 0, 0);
}

function place(scale, x, y) {
  const held = (at, room, extent) =>
    extent <= room ? (room - extent) / 2 : Math.min(0, Math.max(room - extent, at));
  const [width, height] = size.map((side) => side * scale);
  view = { scale, x: held(x, stage.clientWidth, width), y: held(y, stage.clientHeight, height) };
  fitted = scale === fitting();
  const box = { left: view.x, top: view.y, width, height };
  for (const [name, value] of Object.entries(box)) picture.style[name] = `${value}px`;
  picture.style.setProperty("--pixel", `${1 / scale}px`);
  byId("fit").textContent = `${Math.round(100 * scale)}%`;
}

export function zoom(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const scale = Math.min(Math.max(view.scale * factor, Math.min(fitting(), 1)), MOST_ZOOM);
  const by = scale / view.scale;
  place(scale, x - (x - view.x) * by, y - (y - view.y) * by);
}

export const pan = (x, y) => place(view.scale, view.x + x, view.y + y);

function within({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

stage.onpointerdown = (event) => {
  stage.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, within(event));
};
stage.onpointerup = stage.onpointercancel = (event) => fingers.delete(event.pointerId);
stage.onpointermove = (event) => {
  const [from, to] = [fingers.get(event.pointerId), within(event)];
  if (!from) return;
  const other = [...fingers.values()].find((finger) => finger !== from);
  const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
  if (other) zoom(apart(to) / apart(from), ...other);
  else pan(to[0] - from[0], to[1] - from[1]);
  fingers.set(event.pointerId, to);
};
stage.ondblclick = (event) => (fitted ? zoom(3, ...within(event)) : fit());
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), ...within(event));
});
new ResizeObserver(() => stage.clientWidth && (fitted ? fit() : pan(0, 0))).observe(stage);
byId("larger").onclick = () => zoom(1.5);
byId("smaller").onclick = () => zoom(1 / 1.5);
byId("fit").onclick = () => (fitted ? zoom(1 / view.scale) : fit());
byId("layers").onchange = () => {
  bare = false;
  layer();
};
