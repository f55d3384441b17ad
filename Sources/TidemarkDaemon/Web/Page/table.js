// One page of an entity's objects, which follows the store as it changes.
import { address, element, errorBox, get, grouped, isNumber, link, parse, path, propertiesOf, quoted, refill, request, text } from "/parts.js";

const PAGE_ROWS = 50;
const MAX_COLUMNS = 60;

export function showTable(content, place, store, signal) {
  const properties = propertiesOf(store.model, place.entity);
  const errors = errorBox();
  const table = element("table", {});
  const range = element("span", { class: "quiet", role: "status" });
  const download = element("a", { class: "last", download: place.entity + ".csv" }, "Download CSV");
  const previous = element("button", { onclick: () => turn(previous, -PAGE_ROWS) }, "Previous");
  const next = element("button", { onclick: () => turn(next, PAGE_ROWS) }, "Next");
  const search = element("input", { type: "search", name: "search", value: place.search, oninput: searchSoon });
  const condition = element("input", { name: "where", value: place.where, placeholder: "price > 10 AND name CONTAINS[cd] 'tea'", spellcheck: "false", autocapitalize: "none" });
  let loading = new AbortController();
  let changes, searchTimer, reloadTimer;

  const url = (extra, names = ["search", "where", "sort"]) =>
    path("objects", place.entity) + "?" + new URLSearchParams([...names.filter(name => place[name]).map(name => [name, place[name]]), ...Object.entries(extra)]);
  const offset = () => Number(place.offset) || 0;

  function go(differences) {
    Object.assign(place, differences);
    history.replaceState(null, "", address(place));
    load();
  }

  function turn(button, rows) {
    if (button.ariaDisabled !== "true") go({ offset: Math.max(offset() + rows, 0) });
  }

  function searchSoon() {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(() => go({ search: search.value, offset: 0 }), 250);
  }

  const isNumeric = (name, value) => ["integer", "double", "decimal"].includes(properties.get(name)?.type) || isNumber(value);

  function heading(name, term, sample) {
    const direction = place.sort === term ? "ascending" : place.sort === "-" + term ? "descending" : null;
    const sort = () => go({ sort: direction === "ascending" ? "-" + term : term, offset: 0 });
    const label = element("bdi", {}, name);
    return element("th", { scope: "col", "aria-sort": direction, class: isNumeric(name, sample) && "number" },
      properties.get(name)?.many ? label : element("button", { onclick: sort }, label));
  }

  function cell(name, value) {
    const target = typeof value === "string" && properties.get(name)?.to;
    const shown = text(value, 200);
    return element("td", { class: isNumeric(name, value) && "number" }, target ? link({ view: "object", entity: target, id: value }, shown) : element("bdi", {}, shown));
  }

  function draw(rows) {
    const valuesOfRows = rows.map(row => new Map(Object.entries(row.values)));
    const repeatsID = name => (name === "id" || properties.get(name)?.isKey) && rows.every((row, index) => text(valuesOfRows[index].get(name)) === row.id);
    const allNames = [...new Set(valuesOfRows.flatMap(values => [...values.keys()]))];
    const key = allNames.find(repeatsID);
    const names = allNames.filter(name => name !== key).slice(0, MAX_COLUMNS);
    const term = name => ["string", undefined].includes(properties.get(name)?.type) ? `natural(${quoted(name, "`")})` : quoted(name, "`");
    refill(
      table,
      element("thead", {}, element("tr", {}, heading(key ?? "id", key ? term(key) : "@id"), names.map(name => heading(name, term(name), valuesOfRows[0].get(name))))),
      element("tbody", {}, rows.map((row, index) => element(
        "tr", {}, element("th", { scope: "row" }, link({ view: "object", entity: row.entity, id: row.id }, row.id)),
        names.map(name => cell(name, valuesOfRows[index].get(name)))))));
    download.href = url({ csv: true, bom: true, ids: !key });
  }

  // One event is enough to know that the page is stale. So a large import costs the browser one, and not one for each object.
  function listen(finished) {
    changes = new EventSource("/v1/changes?" + new URLSearchParams({ entity: place.entity }));
    const stream = changes;
    stream.onmessage = async () => {
      stream.close();
      await finished;
      if (stream === changes && !signal.aborted) reloadTimer = setTimeout(load, 700);
    };
    return new Promise(opened => { stream.onopen = stream.onerror = opened; });
  }

  function stop() {
    loading.abort();
    changes?.close();
    clearTimeout(reloadTimer);
    clearTimeout(searchTimer);
  }

  async function load() {
    const isTyping = searchTimer && search.value !== (place.search ?? "");
    stop();
    if (isTyping) searchSoon();
    loading = new AbortController();
    const { signal } = loading;
    let finish;
    await listen(new Promise(done => { finish = done; }));
    await errors.attempt(async () => {
      const lines = await (await request(url({ ids: true, limit: PAGE_ROWS + 1, offset: offset() }), { signal })).text();
      const rows = lines.split("\n").filter(Boolean).map(parse);
      previous.ariaDisabled = offset() === 0;
      next.ariaDisabled = rows.length <= PAGE_ROWS;
      draw(rows.slice(0, PAGE_ROWS));
      const shown = rows.length ? `${grouped(offset() + 1)}–${grouped(offset() + Math.min(rows.length, PAGE_ROWS))}` : "None";
      if (!range.textContent.startsWith(shown + " ")) range.textContent = shown;
      range.textContent = `${shown} of ${grouped((await get(url({ count: true }, ["search", "where"]), signal)).count)}`;
    });
    finish();
  }

  function apply(event) {
    event.preventDefault();
    go({ search: search.value, where: condition.value.trim(), offset: 0 });
  }

  content.replaceChildren(
    element("h1", {}, element("bdi", {}, place.entity)),
    element("form", { class: "bar", onsubmit: apply }, element("label", {}, "Search", search), element("label", {}, "Condition", condition), element("button", {}, "Apply")),
    errors, element("div", { class: "bar" }, previous, next, range, download),
    element("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Objects" }, table));
  signal.addEventListener("abort", stop);
  return load();
}
