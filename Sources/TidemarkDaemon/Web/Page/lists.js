// The conflicts, what is unsent, and the status. Each is drawn again when the status changes.
import { element, errorBox, get, grouped, objectLink, path, quiet, refill, request, text } from "/parts.js";

const MAX_ENTRIES = 100;

function follow(content, title, store, signal, draw) {
  const [errors, list] = [errorBox(), element("div", {})];
  const update = () => errors.attempt(async () => refill(list, await draw(errors)));
  content.replaceChildren(element("h1", {}, title), errors, list);
  store.addEventListener("status", update, { signal });
  return update();
}

const introduction = (count, whenEmpty) =>
  quiet(count === 0 ? whenEmpty : count > MAX_ENTRIES ? `The oldest ${MAX_ENTRIES} of ${grouped(count)}` : `${count} in all`);

export function showConflicts(content, _, store, signal) {
  function side(title, value, time, device) {
    const origin = [time && new Date(time).toLocaleString(), device].filter(Boolean).join(", on ");
    return element("div", {}, element("p", {}, element("strong", {}, title), " ", element("bdi", { class: "quiet" }, origin)), element("pre", {}, text(value) || "null"));
  }

  function entry(conflict, errors) {
    const button = (label, deed) => element("button", {
      onclick: () => errors.attempt(async () => {
        await request(path("conflicts", conflict.number, deed), { method: "POST" });
        await store.refresh();
      }),
    }, label);
    return element(
      "article", {},
      element("h2", {}, objectLink(conflict.entity, conflict.id), conflict.property && [", ", element("bdi", {}, conflict.property)]),
      quiet(`${conflict.kind}: ${conflict.explanation}`),
      conflict.discardedBy && element("div", { class: "sides" },
        side(conflict.kind === "deleted" ? "Deleted" : "Kept", conflict.kept, conflict.keptAt, conflict.keptDevice),
        side("Discarded", conflict.discarded, conflict.discardedAt, conflict.discardedDevice)),
      element("div", { class: "bar" }, conflict.kind !== "constraint" && button("Restore", "restore"), button("Dismiss", "dismiss")));
  }

  return follow(content, "Conflicts", store, signal, async errors => {
    const conflicts = await get(`/v1/conflicts?limit=${MAX_ENTRIES}`, signal);
    return [introduction(store.status.conflicts, "There are no conflicts."), ...conflicts.map(conflict => entry(conflict, errors))];
  });
}

export function showPending(content, _, store, signal) {
  const entry = change => element(
    "article", {}, element("h2", {}, objectLink(change.entity, change.id)),
    quiet(`${change.deleted ? "Deleted" : "Changed"}, unsent since ${new Date(change.since).toLocaleString()}`),
    change.refused && element("p", { class: "error" }, change.refused), element("pre", {}, text(change.values, 2000)));
  return follow(content, "Unsent", store, signal, async () =>
    [introduction(store.status.pending, "Nothing waits to be sent."), ...(await get(`/v1/pending?limit=${MAX_ENTRIES}`, signal)).map(entry)]);
}

export function showStatus(content, _, store, signal) {
  return follow(content, "Status", store, signal, () => {
    const { status } = store;
    const rows = [
      ["State", status.state], ["Reason", status.reason], ...status.warnings.map(warning => ["Warning", warning]), ["Notice", status.notice],
      ["Hub", status.hub ?? "none"], ["Space", status.space], ["Role", status.role],
      ["Last sync", status.lastSync ? new Date(status.lastSync).toLocaleString() : "never"],
      ...status.hubs.map(side => ["Side hub", `${side.hub}: ${side.state}. ${side.reason ?? ""}`]),
      ["Objects", grouped(status.objects)], ["Unsent objects", grouped(status.pending)],
      ["Files", `${grouped(status.files.unsent)} unsent, ${grouped(status.files.missing)} missing`], ["Daemon", status.daemon ? "runs" : "does not run"],
    ];
    return element("dl", {}, rows.filter(([, value]) => value != null).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  });
}
