// Live updates, and forms that survive a lost connection. Every page also works without this.
//
// An element marked data-live is replaced by its namesake from a fresh copy of the page, whose
// address is the attribute's value. Within data-topic, only a change to that run or review counts.
// The inbox's count and its usual list come ready over the socket, and need no fresh copy.
"use strict";

const SIGNED_OUT = 4401;
const CLOCK_MS = 60_000; // Keeps "3 minutes ago" true.

const POLL_MS = 2_000; // Without a socket.
const HIDDEN_REST_MS = 5_000;
const served = new WeakMap(); // The markup that each live element came with.
let leaving = false; // A form went through, and the next page is on its way.
let focusedBeforeSending = null;
let refreshing = false;
let refreshAgain = false;
let fetching = false;
let hasSocket = false;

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

// Rows keep their places: gone ones fade, and new ones join at the end.
function updateInPlace(list, fresh) {
  for (const row of list.children) {
    const now = fresh.querySelector(`[id="${row.id}"]`);
    row.classList.toggle("gone", !now);
    // A ticked row stays as it was ticked, and so stands for the revision that was seen.
    if (now && !row.matches(":has(:checked), :focus-within") && now.innerHTML !== row.innerHTML) {
      row.style.minHeight = `${row.offsetHeight}px`;
      const [before, height] = [[...row.children], row.offsetHeight];
      row.replaceChildren(...now.cloneNode(true).children);
      if (row.offsetHeight !== height) row.replaceChildren(...before);
    }
  }
  for (const row of fresh.querySelectorAll(".rows > li")) {
    if (!document.getElementById(row.id)) list.append(row);
  }
  list.onpointerleave = ({ pointerType }) => pointerType === "mouse" && refresh();
}

// A finger gives no warning, so on a touch screen every list counts as being pointed at.
function listInUse(element) {
  const list = "steady" in element.dataset && element.querySelector(".rows");
  const isTouched = matchMedia("(hover: none)").matches;
  return list && (isTouched || list.matches(":hover, :has(:checked)")) && list;
}

function update(element, fresh) {
  if (fresh.dataset.revision && element.dataset.revision && fresh.dataset.revision !== element.dataset.revision) {
    // Swapping would put other arguments behind a button that someone is about to press.
    element.querySelector("[data-outdated]").hidden = false;
    return;
  }
  // A form that is on its way stays too: its answer would not reach a page that it has left.
  if (served.get(element) === markup(fresh) || element.querySelector("[data-keep], form[inert]")) return;
  const list = listInUse(element);
  if (list) {
    served.set(element, "");
    updateInPlace(list, fresh);
    return;
  }
  const focusable = "a, button, input, summary";
  const focused = element.contains(document.activeElement) && document.activeElement.closest(focusable);
  served.set(fresh, markup(fresh));
  for (const open of element.querySelectorAll("details[open]")) {
    fresh.querySelector(`[id="${open.id}"]`)?.setAttribute("open", "");
  }
  element.replaceWith(fresh);
  htmx.process(fresh);
  const name = (control) => control.getAttribute("href") ?? (control.value || control.textContent);
  if (focused) [...fresh.querySelectorAll(focusable)].find((each) => name(each) === name(focused))?.focus({ preventScroll: true });
}

function replaceMain(page) {
  const main = page.getElementById("main");
  document.getElementById("main").replaceWith(main);
  htmx.process(main);
  remember();
  document.dispatchEvent(new Event("sayso:replaced"));
  return main;
}

function take(element, html) {
  const fresh = element.cloneNode(false);
  fresh.innerHTML = html;
  fresh.querySelector(`[id="${element.dataset.current}"] a`)?.setAttribute("aria-current", "true");
  update(element, fresh);
}

function countInTitle() {
  const count = document.getElementById("inbox-count").textContent;
  document.title = document.title.replace(/^(\(\d+\+?\) )?/, count && `(${count}) `);
}

async function refresh() {
  if (refreshing) {
    refreshAgain = true;
    return;
  }
  refreshing = fetching = true;
  const source = document.querySelector('[data-live]:not([data-live=""])');
  const began = performance.now();
  try {
    // A redirect leads to the sign-in, which may be on another site.
    const response = await fetch(source?.dataset.live ?? document.querySelector(".brand").href, { redirect: "manual" });
    showTrouble("signed-out", response.type === "opaqueredirect");
    showTrouble("offline", response.status >= 500);
    const page = parse(await response.text());
    if ([403, 404].includes(response.status)) replaceMain(page); // They may no longer see it.
    for (const element of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(element.id);
      if (fresh) update(element, fresh);
    }
    countInTitle();
    document.dispatchEvent(new Event("sayso:refreshed"));
  } catch {
    showTrouble("offline");
  }
  fetching = false;
  // The slower the server answers, the longer each page leaves it in peace.
  const rest = document.hidden ? HIDDEN_REST_MS : Math.min(2 * (performance.now() - began), HIDDEN_REST_MS);
  setTimeout(() => {
    refreshing = false;
    if (refreshAgain) {
      refreshAgain = false;
      refresh();
    }
  }, rest);
}

document.addEventListener("htmx:wsOpen", () => {
  hasSocket = true;
  refresh();
});

document.addEventListener("htmx:wsClose", ({ detail }) => {
  hasSocket = false;
  if (detail.event.code === SIGNED_OUT) showTrouble("signed-out");
  else refresh();
});

document.addEventListener("htmx:wsBeforeMessage", (event) => {
  event.preventDefault();
  const { changed, parts = {} } = JSON.parse(event.detail.message);
  // A copy that is on its way may be older than these parts.
  let isStale = fetching || !changed.length;
  for (const element of document.querySelectorAll("[data-live]")) {
    const topic = element.closest("[data-topic]")?.dataset.topic;
    if (Object.hasOwn(parts, element.id)) take(element, parts[element.id]);
    else isStale ||= !topic || changed.includes(topic);
  }
  countInTitle();
  if (isStale) refresh();
});

document.addEventListener("input", ({ target }) => {
  target.form?.setAttribute("data-keep", ""); // From now on, no refresh may replace it.
  target.removeAttribute("aria-invalid");
  target.closest(".field")?.querySelector(".error")?.remove();
});

// A form is sent in the background, so that it is still there if the answer never comes.
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (!detail.elt.matches("form")) return;
  focusedBeforeSending = document.activeElement;
  detail.elt.inert = true;
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.elt.matches("form")) return;
  detail.elt.inert = leaving;
  focusedBeforeSending?.focus({ preventScroll: true }); // Or further typing would be taken for shortcuts.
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
  if ("stay" in requestConfig.elt.dataset && xhr.status !== 403 && xhr.status !== 404) {
    // Leaving would lose what has been typed in the page's other form.
    if (xhr.status < 400) requestConfig.elt.reset();
    return refresh();
  }
  if (xhr.status < 400) {
    leaving = true;
    return location.assign(xhr.responseURL);
  }
  const aside = document.querySelector("[data-stay] textarea");
  const main = replaceMain(page);
  if (aside) main.querySelector("[data-stay] textarea")?.replaceWith(aside);
  main.querySelector("[aria-invalid], [autofocus]")?.focus();
});

document.querySelector("[data-print]")?.addEventListener("click", () => print());

addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

remember();
setInterval(refresh, CLOCK_MS);
setInterval(() => hasSocket || refresh(), POLL_MS);
