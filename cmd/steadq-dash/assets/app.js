// The server renders everything. This keeps the page fresh and posts its forms.
import { morph } from "./morph.js";

const refreshInterval = 2000;
const busyInterval = 300;
const toastTime = 5000;
const $ = (selector) => document.querySelector(selector);

let latest = 0;
let refreshTimer;
let toastTimer;

async function refresh() {
  const mine = ++latest;
  clearTimeout(refreshTimer);
  let page;
  let trouble = "Offline: retrying";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    if (response.ok) page = new DOMParser().parseFromString(await response.text(), "text/html");
    else trouble = await response.text();
  } catch {
    // Shown as trouble.
  }
  if (mine !== latest) return;
  if (page) {
    morph($("main"), page.querySelector("main"));
    document.title = page.title;
  }
  document.body.classList.toggle("stale", !page);
  const status = page ? "Live" : trouble;
  if ($("#connection").textContent !== status) $("#connection").textContent = status;
  schedule();
}

function schedule() {
  if (!document.hidden) refreshTimer = setTimeout(refresh, $("[aria-busy]") ? busyInterval : refreshInterval);
}

async function go(url) {
  history.pushState(null, "", url);
  await refresh();
  $("#search")?.reset();
}

function toast(message, failed) {
  clearTimeout(toastTimer);
  $("#toast").textContent = message;
  $("#toast").className = failed ? "bad" : "";
  if (!failed) toastTimer = setTimeout(() => toast(""), toastTime);
}

function confirmed(question, label) {
  const dialog = $("#confirm");
  $("#question").textContent = question;
  $("#agree").textContent = label;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

const posting = new WeakSet();

async function post(form, button) {
  // Read now, since the rows may change behind the question.
  const body = new URLSearchParams(new FormData(form, button));
  if (posting.has(form) || (form.dataset.confirm && !(await confirmed(form.dataset.confirm, button.textContent)))) return;
  posting.add(form);
  toast("Working…");
  clearTimeout(toastTimer);
  try {
    const response = await fetch(form.action, { method: "POST", body });
    const reply = response.headers.get("Content-Type") === "application/json" ? await response.json() : { message: await response.text() };
    const url = new URL(location);
    if (reply.job && url.searchParams.has("job")) {
      url.searchParams.set("job", reply.job);
      history.replaceState(null, "", url);
    }
    await refresh();
    if (response.ok) form.reset();
    toast(reply.message, !response.ok);
  } catch {
    toast("The dashboard did not answer, so it is unknown whether this happened.", true);
  }
  posting.delete(form);
}

$("main").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.method === "post") return post(form, event.submitter);
  const query = new URLSearchParams(new FormData(form));
  const search = query.get("search").trim();
  if (/^[0-9a-f]{32}$/i.test(search)) query.set("job", search); // whatever its state
  go(`?${query}`);
});

$("main").addEventListener("input", (event) => {
  const cleared = event.target.type === "search" && event.target.value === "";
  if (cleared && event.target.defaultValue !== "") {
    const url = new URL(location);
    url.searchParams.delete("search");
    url.searchParams.delete("page");
    history.pushState(null, "", url);
    refresh();
  }
});

$("main").addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-inline]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await go(link.href);
  $(".tabs")?.scrollIntoView({ block: "nearest" });
});

$("#toast").addEventListener("click", () => toast(""));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") toast("");
  if (event.key === "/" && !event.target.matches("input") && $("#search")) {
    event.preventDefault();
    $("#search [type=search]").focus();
  }
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("popstate", () => refresh().then(() => $("#search")?.reset()));
schedule();
