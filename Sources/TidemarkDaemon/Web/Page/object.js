// One object: its values as a form, its links and files, and its history.
import { address, element, errorBox, get, isFile, link, parse, path, propertiesOf, quiet, quoted, request, text } from "/parts.js";

const TEXT_TYPES = ["string", "url", "uuid", "date", "decimal", "binary"];

export async function showObject(content, place, store, signal) {
  const url = path("objects", place.entity, place.id);
  const response = await request(url, { signal });
  const values = new Map(Object.entries(parse(await response.text())));
  const properties = propertiesOf(store.model, place.entity);
  const errors = errorBox();
  const history = element("div", {}, quiet("Asking the hub"));
  const editors = new Map();

  // A write is refused if the object has changed since it was shown.
  const send = (target, options) => request(target, { ...options, headers: { "If-Match": response.headers.get("ETag") } });

  async function showAgain() {
    await showObject(content, { ...place, hasSaved: true }, store, signal);
    content.querySelector("button").focus();
    store.refresh();
  }

  function save(event) {
    event.preventDefault();
    errors.attempt(async () => {
      const members = [...editors].filter(([, editor]) => editor.hasChanged()).map(([name, editor]) => `${JSON.stringify(name)}:${editor.json()}`);
      await send(url, { method: "PATCH", body: `{${members.join(",")}}` });
      await showAgain();
    });
  }

  function remove() {
    if (!confirm(`Delete ${place.entity} ${place.id}, and all that cascades from it?`)) return;
    errors.attempt(async () => {
      await send(url, { method: "DELETE" });
      location.hash = address({ view: "table", entity: place.entity });
    });
  }

  // Text is edited as it is, and anything else as JSON. An emptied box means null.
  function editor(name, value, settings, id) {
    const isText = TEXT_TYPES.includes(settings.type) || settings.to && !settings.many || !settings.type && typeof value === "string";
    const box = element("textarea", { id, name, rows: 1, readonly: settings.isKey, placeholder: value == null && "null", dir: "auto" });
    box.value = value == null ? "" : isText ? text(value, Infinity) : JSON.stringify(value);
    const original = box.value;
    function json() {
      if (box.value === "" || isText) return JSON.stringify(box.value || null);
      try {
        JSON.parse(box.value);
      } catch {
        throw new Error(`${name}: this is not JSON. Write a number, true, false, a list, an object, or text in double quotes.`);
      }
      return box.value;
    }
    editors.set(name, { json, hasChanged: () => box.value !== original });
    return box;
  }

  function file(name, value, id) {
    const source = path("objects", place.entity, place.id, name);
    const attach = ({ target: { files: [chosen] } }) => chosen && errors.attempt(async () => {
      await request(source + "?" + new URLSearchParams({ name: chosen.name }), { method: "PUT", body: chosen });
      await showAgain();
    });
    const current = isFile(value) && `${source}#${value.$file}`;
    return [
      current && /^image\/(png|jpeg|gif|webp|avif)$/.test(value.type) && element("img", { src: current, alt: text(value) }),
      current && element("p", {}, element("a", { href: source, download: text(value) }, element("bdi", {}, text(value))), ` (${text(value.size)} bytes)`),
      element("input", { id, type: "file", onchange: attach }),
    ];
  }

  function links(value, settings) {
    const ids = [value ?? []].flat();
    return element("div", {}, ids.slice(0, 100).flatMap(id => [link({ view: "object", entity: settings.to, id }, `Open ${text(id, 80)}`), " "]));
  }

  function members(settings) {
    if (!settings.inverse) return quiet("None");
    const where = `${quoted(settings.inverse, "`")}.@id == ${quoted(place.id, "'")}`;
    return element("p", {}, link({ view: "table", entity: settings.to, where }, `Show its ${settings.to} objects`));
  }

  function field(name, index) {
    const [value, settings, id] = [values.get(name), properties.get(name) ?? {}, `field-${index}`];
    const controls = isFile(value) || settings.type === "file" ? file(name, value, id)
      : settings.many && !values.has(name) ? members(settings)
      : [editor(name, value, settings, id), settings.to && links(value, settings)];
    return element("div", { class: "field" }, element("label", { for: id }, element("bdi", {}, name)), element("div", {}, controls));
  }

  content.replaceChildren(
    element("h1", {}, link({ view: "table", entity: place.entity }, place.entity), " ", element("bdi", {}, place.id)),
    element("form", { onsubmit: save }, [...new Set([...values.keys(), ...properties.keys()])].map(field), errors,
      element("div", { class: "bar" }, element("button", {}, "Save"), element("button", { type: "button", onclick: remove }, "Delete"),
        place.hasSaved === true && element("span", { class: "quiet", role: "status" }, "Saved"))),
    element("h2", {}, "History"), history);
  showHistory(history, place, signal);
}

async function showHistory(container, place, signal) {
  function entry(change) {
    const replaced = new Map(Object.entries(change.replaced));
    const lines = Object.entries(change.values).flatMap(([name, value]) => [
      element("dt", {}, element("bdi", {}, name)),
      element("dd", {}, replaced.has(name) && [element("del", {}, text(replaced.get(name), 500) || "null"), " → "], element("bdi", {}, text(value, 500) || "null")),
    ]);
    const heading = [`${change.change}, ${new Date(change.at).toLocaleString()}`, change.by && [", by ", element("bdi", {}, change.by)]];
    return element("article", {}, element("p", { class: "quiet" }, ...heading), element("dl", {}, lines));
  }
  try {
    const changes = await get(path("history", place.entity, place.id) + "?limit=50", signal);
    container.replaceChildren(...changes.length ? changes.map(entry) : [quiet("The hub has no change of it.")]);
  } catch (error) {
    container.replaceChildren(quiet(error.message));
  }
}
