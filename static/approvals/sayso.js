// Live updates, and forms that survive a lost connection. Every page also works without this.
//
// An element marked data-live is replaced by its namesake from a fresh copy of the page, whose
// address is the attribute's value. With data-run, only changes to that run cause a refresh.
"use strict";

const SIGNED_OUT = 4401;
const CLOCK_MS = 60_000; // Keeps "3 minutes ago" true.

const served = new WeakMap(); // The markup that each live element came with.
let refreshing = false;
let refreshAgain = false;

function showTrouble(name, shown = true) {
  document.querySelector(`[data-trouble="${name}"]`).hidden = !shown;
}

function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

function markup(element) {
  // Django masks the CSRF token differently on every render.
  return element.outerHTML.replace(/(name="csrfmiddlewaretoken" value=")[^"]*/g, "$1");
}

function remember() {
  for (const element of document.querySelectorAll("[data-live]")) {
    if (!served.has(element)) served.set(element, markup(element));
  }
}

// Under the pointer, rows keep their places: gone ones fade, and new ones join at the end.
function updateInPlace(list, fresh) {
  for (const row of list.children) {
    const now = fresh.querySelector(`[id="${row.id}"]`);
    row.classList.toggle("gone", !now);
    if (now && now.innerHTML !== row.innerHTML) row.replaceChildren(...now.cloneNode(true).children);
  }
  for (const row of fresh.querySelectorAll(".rows > li")) {
    if (!document.getElementById(row.id)) list.append(row);
  }
  list.onpointerleave = refresh;
}

function update(element, fresh) {
  if (fresh.dataset.revision && fresh.dataset.revision !== element.dataset.revision) {
    // Swapping would put other arguments behind a button that someone is about to press.
    element.querySelector("[data-outdated]").hidden = false;
    return;
  }
  if (served.get(element) === markup(fresh) || element.querySelector("[data-keep]")) return;
  const pointedAt = matchMedia("(hover: hover)").matches && element.querySelector(".rows:hover");
  if (pointedAt && !element.dataset.run) {
    served.set(element, "");
    updateInPlace(pointedAt, fresh);
    return;
  }
  const focused = element.contains(document.activeElement) && document.activeElement.getAttribute("href");
  served.set(fresh, markup(fresh));
  for (const open of element.querySelectorAll("details[open]")) {
    fresh.querySelector(`[id="${open.id}"]`)?.setAttribute("open", "");
  }
  element.replaceWith(fresh);
  htmx.process(fresh);
  if (focused) fresh.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus();
}

async function refresh() {
  const source = document.querySelector('[data-live]:not([data-live=""])');
  if (refreshing) {
    refreshAgain = true;
    return;
  }
  refreshing = true;
  try {
    const response = await fetch(source?.dataset.live ?? document.querySelector(".brand").href);
    showTrouble("signed-out", response.redirected);
    const page = parse(await response.text());
    for (const element of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(element.id);
      if (fresh) update(element, fresh);
    }
  } catch {
    // The socket notices a lost connection too, and refreshes when it is back.
  } finally {
    refreshing = false;
  }
  if (refreshAgain) {
    refreshAgain = false;
    refresh();
  }
}

document.addEventListener("htmx:wsOpen", () => {
  showTrouble("offline", false);
  refresh();
});

document.addEventListener("htmx:wsClose", ({ detail }) => {
  showTrouble(detail.event.code === SIGNED_OUT ? "signed-out" : "offline");
});

document.addEventListener("htmx:wsBeforeMessage", (event) => {
  event.preventDefault();
  const run = document.querySelector("[data-run]")?.dataset.run;
  if (!run || JSON.parse(event.detail.message).changed.includes(run)) refresh();
});

document.addEventListener("input", ({ target }) => {
  target.form?.setAttribute("data-keep", ""); // From now on, no refresh may replace it.
  target.removeAttribute("aria-invalid");
  target.closest(".field")?.querySelector(".error")?.remove();
});

// A form is sent in the background, so that it is still there if the answer never comes.
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.elt.matches("form")) detail.elt.inert = true;
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.elt.matches("form")) return;
  detail.elt.inert = false;
  if (!detail.xhr.status) showTrouble("unsent");
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const { requestConfig, xhr } = event.detail;
  if (!requestConfig.elt.matches("form")) return;
  event.preventDefault();
  const page = parse(xhr.responseText);
  const failed = xhr.status >= 500 || !page.getElementById("main");
  const signedOut = !failed && !page.querySelector(".app");
  showTrouble("unsent", failed);
  showTrouble("signed-out", signedOut);
  if (failed || signedOut) return;
  if (xhr.status < 400) return location.assign(xhr.responseURL);
  const main = page.getElementById("main");
  document.getElementById("main").replaceWith(main);
  htmx.process(main);
  remember();
  main.querySelector("[aria-invalid]")?.focus();
});

document.querySelector("[data-print]")?.addEventListener("click", () => print());

remember();
setInterval(refresh, CLOCK_MS);
