// Talking to the server, and building elements. The store's text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);
export const commas = (count) => count.toLocaleString("en");
export const address = (path) => new URL(`../${path}`, import.meta.url).pathname;

export async function ask(path, query = {}, options = {}) {
  const reply = await fetch(`${address(path)}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("the server has stopped; start retina-dask review again and open its new link");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

let fading;

// A fault stays until something else is said.
export function say(message, fault = false) {
  const said = byId("said");
  said.textContent = message;
  said.className = fault ? "fault" : "";
  clearTimeout(fading);
  if (!fault) fading = setTimeout(() => (said.textContent = ""), 4000);
}

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

let last = Promise.resolve();

// Keys may come faster than answers. Each action waits for the one before it.
export function inTurn(action) {
  last = last.then(action).catch((error) => say(sentence(error.message), true));
}
