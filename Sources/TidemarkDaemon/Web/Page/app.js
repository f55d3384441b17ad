// Keeps the status and the menu current, and shows the view that the address names.
import { address, element, errorBox, get, grouped, quiet, refill } from "/parts.js";
import { showTable } from "/table.js";
import { showObject } from "/object.js";
import { showConflicts, showPending, showStatus } from "/lists.js";

const views = new Map([["table", showTable], ["object", showObject], ["conflicts", showConflicts], ["pending", showPending], ["status", showStatus]]);
const [main, menu, state] = ["main", "nav", "#state"].map(selector => document.querySelector(selector));
const store = Object.assign(new EventTarget(), { status: null, model: null });
let leaving = new AbortController();

const entityNames = () => [...new Set([...Object.keys(store.model?.entities ?? {}), ...Object.keys(store.status.entities)])].sort();

function currentPlace() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (views.has(place.view)) return place;
  return entityNames().length ? { view: "table", entity: entityNames()[0] } : { view: "status" };
}

function showMenu() {
  const place = currentPlace();
  const counts = new Map(Object.entries(store.status.entities));
  const item = (target, name, count) => element(
    "a", { href: address(target), "aria-current": (target.entity ? target.entity === place.entity : target.view === place.view) && "page" },
    element("bdi", {}, name), count != null && element("small", {}, grouped(count)));
  refill(
    menu, entityNames().map(entity => item({ view: "table", entity }, entity, counts.get(entity) ?? 0)), element("hr", {}),
    item({ view: "conflicts" }, "Conflicts", store.status.conflicts), item({ view: "pending" }, "Unsent", store.status.pending),
    item({ view: "status" }, "Status"));
}

async function readStatus() {
  try {
    const status = await get("/v1/status");
    [state.textContent, state.className] = [status.summary, status.state];
    if (JSON.stringify(status) === JSON.stringify(store.status)) return;
    if (status.model !== store.status?.model) store.model = status.model && await get("/v1/model");
    store.status = status;
    showMenu();
    store.dispatchEvent(new Event("status"));
  } catch (error) {
    [state.textContent, state.className] = [error.message, "blocked"];
  }
}

function showView() {
  leaving.abort();
  leaving = new AbortController();
  const place = currentPlace();
  const errors = errorBox();
  const content = element("div", {}, quiet("Loading"));
  main.replaceChildren(content, errors);
  document.title = `${place.entity ?? place.view} · Tidemark`;
  showMenu();
  errors.attempt(() => views.get(place.view)(content, place, store, leaving.signal));
}

store.refresh = readStatus;
for (let hasStarted = false; ; await new Promise(wake => setTimeout(wake, 2000))) {
  if (!document.hidden || !hasStarted) await readStatus();
  if (hasStarted || !store.status) continue;
  hasStarted = true;
  showView();
  addEventListener("hashchange", () => {
    showView();
    main.focus();
  });
}
