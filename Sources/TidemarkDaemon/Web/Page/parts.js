// What all views share. Stored text reaches the page only through `element`, and so only as text.

export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(child => child != null && child !== false));
  return node;
}

export const address = place => "#" + new URLSearchParams(Object.entries(place).filter(([, value]) => value));
export const link = (place, text) => element("a", { href: address(place) }, element("bdi", {}, text));
export const objectLink = (entity, id) => link({ view: "object", entity, id }, `${entity} ${id}`);
export const path = (...segments) => "/v1/" + segments.map(encodeURIComponent).join("/");
export const grouped = number => Number(number).toLocaleString("en");
export const quiet = text => element("p", { class: "quiet" }, text);

// A name or a text as a condition takes it.
export const quoted = (text, quote) => quote + text.replaceAll("\\", "\\\\").replaceAll(quote, "\\" + quote) + quote;

// A number that JavaScript would round or respell keeps its digits, where the browser can do that.
export function parse(json) {
  return JSON.parse(json, (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source ? JSON.rawJSON(context.source) : value);
}

export const isNumber = value => typeof value === "number" || JSON.isRawJSON?.(value);
export const isFile = value => typeof value?.$file === "string";

export function text(value, limit = 20000) {
  const whole = value == null ? "" : typeof value === "string" ? value : isFile(value) ? String(value.name ?? "a file") : JSON.stringify(value);
  return whole.length > limit ? whole.slice(0, limit) + "…" : whole;
}

// It throws the daemon's own explanation.
export async function request(url, options) {
  const response = await fetch(url, options).catch(error => {
    throw error.name === "AbortError" ? error : new Error("Tidemark does not answer. Check that it still runs.");
  });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).detail), { status: response.status });
}

export const get = async (url, signal) => parse(await (await request(url, { signal })).text());

// Runs some work, and shows its error in a place of the page.
export function errorBox() {
  const box = element("p", { class: "error", role: "alert", hidden: true });
  box.attempt = async work => {
    try {
      await work();
      box.hidden = true;
    } catch (error) {
      if (error.name !== "AbortError") [box.textContent, box.hidden] = [error.message, false];
    }
  };
  return box;
}

// Replaces what a container holds, and keeps the keyboard's place in it.
export function refill(container, ...children) {
  const controls = () => [...container.querySelectorAll("a, button")];
  const place = controls().indexOf(document.activeElement);
  container.replaceChildren(...children.flat());
  if (place >= 0) (controls()[place] ?? controls().at(-1))?.focus();
}

// The declared properties of an entity with those that it inherits, each with its settings.
export function propertiesOf(model, name) {
  const entity = model && Object.hasOwn(model.entities, name) && model.entities[name];
  if (!entity) return new Map();
  const keys = [entity.key ?? []].flat();
  const attributes = Object.entries(entity.attributes ?? {}).map(([name, given]) =>
    [name, { type: (given.type ?? given).replace("?", ""), isKey: keys.includes(name) }]);
  return new Map([...propertiesOf(model, entity.parent), ...attributes, ...Object.entries(entity.relationships ?? {})]);
}
