// While someone points at a list, its rows keep their places, so that a click hits what they saw.
// Figures still change. A row that has left stays, struck out, and a new one waits.
const $ = (selector) => document.querySelector(selector);

export function inUse() {
  const used = "table:hover, table :focus-visible, tbody :checked:enabled";
  return Boolean($("#list table") && ($("#list").querySelector(used) || $("dialog[open]")));
}

// hold rewrites a fresh copy of the page to have the rows that are shown now.
export function hold(fresh) {
  const shown = $("#list table");
  const list = fresh.querySelector("#list");
  if (!list) return;
  const latest = new Map([...list.querySelectorAll("tbody tr")].map((row) => [row.id, row]));
  const order = [...latest.keys()].join();
  const rows = [...shown.tBodies[0].rows].map((row) => {
    const same = latest.get(row.id);
    return same && same.dataset.version === row.dataset.version ? same : gone(row);
  });
  if (!list.querySelector("table")) list.replaceChildren(shown.cloneNode(true));
  list.querySelector("tbody").replaceChildren(...rows);
  document.body.classList.toggle("held", order !== rows.map((row) => row.id).join());
  for (const above of document.querySelectorAll("[data-steady]")) {
    above.style.height ||= `${above.getBoundingClientRect().height}px`;
  }
}

export function release() {
  document.body.classList.remove("held");
  for (const above of document.querySelectorAll("[data-steady]")) above.style.height = "";
}

function gone(row) {
  const copy = row.cloneNode(true);
  copy.classList.add("gone");
  for (const control of copy.querySelectorAll("button, input")) control.disabled = true;
  return copy;
}
