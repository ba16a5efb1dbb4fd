// The server renders everything. This keeps the page fresh and posts its forms.
import { hold, inUse, release } from "./hold.js";
import { morph } from "./morph.js";

const refreshInterval = 2000;
const busyInterval = 300;
const toastTime = 5000;
const settleTime = 600;
const $ = (selector) => document.querySelector(selector);

let latest = 0;
let shown = location.href;
let refreshTimer;
let toastTimer;

async function refresh() {
  const mine = ++latest;
  clearTimeout(refreshTimer);
  let page;
  let trouble = "Offline: retrying";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    if (response.redirected && mine === latest) history.replaceState(null, "", response.url);
    if (response.ok) page = new DOMParser().parseFromString(await response.text(), "text/html");
    else trouble = await response.text();
  } catch {
    // Shown as trouble.
  }
  if (mine !== latest) return;
  if (page) {
    if (shown === location.href && inUse()) hold(page);
    else release();
    morph($("main"), page.querySelector("main"));
    if (shown !== location.href) $("#selection")?.reset();
    shown = location.href;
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

function confirmed(question) {
  const dialog = $("#confirm");
  $("#question").textContent = question.text;
  $("#warning").textContent = question.warning ?? "";
  $("#agree").textContent = question.yes;
  $("#decline").textContent = question.no;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

async function send(url, body) {
  toast("Working…");
  clearTimeout(toastTimer);
  const response = await fetch(url, { method: "POST", body });
  const json = response.headers.get("Content-Type") === "application/json";
  return { ok: response.ok, ...(json ? await response.json() : { message: await response.text() }) };
}

// One action runs at a time, and the next waits until its outcome could be seen. So the second click of a
// double click cannot hit the button that has taken the place of the first.
async function post(form, button) {
  if (document.body.classList.contains("acting")) return;
  document.body.classList.add("acting");
  try {
    await act(form, new URLSearchParams(new FormData(form, button)));
  } catch {
    toast("The dashboard did not answer, so it is unknown whether this happened.", true);
  }
  setTimeout(() => document.body.classList.remove("acting"), settleTime);
}

async function act(form, body) {
  const to = form.action;
  let reply = await send(to, body);
  if (reply.question) {
    toast("");
    if (!(await confirmed(reply.question))) return;
    reply = await send(to, new URLSearchParams({ do: "agree", question: reply.question.id }));
  }
  const url = new URL(location);
  if (reply.job && url.searchParams.has("job")) {
    url.searchParams.set("job", reply.job);
    history.replaceState(null, "", url);
  }
  if (reply.ok && form.id === "selection") form.reset();
  await refresh();
  if (reply.ok) form.reset();
  toast(reply.message, !reply.ok);
}

// The second click of a double click may land on the dialog that the first has opened.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

$("main").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.method === "post") post(form, event.submitter);
  else go(`?${new URLSearchParams(new FormData(form))}`);
});

$("main").addEventListener("change", (event) => {
  if (event.target.id !== "pick-all") return;
  for (const box of document.querySelectorAll("[type=checkbox][name=pick]:enabled")) box.checked = event.target.checked;
});

// A list catches up as soon as it is left alone.
$("main").addEventListener("pointerout", () => {
  if (document.body.classList.contains("held")) setTimeout(() => inUse() || refresh(), 0);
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
addEventListener("popstate", refresh);
schedule();
