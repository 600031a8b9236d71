// The inbox by keyboard, its selection, and showing colleagues who has a request open.
"use strict";

const SEEN_MS = 500; // Less than it takes to read a title, and more than a bounce or a double press.
const PRESENCE_MS = 20_000;
const LIST_KEY = "sayso-list";
let shownAt = performance.now();
let isLeaving = false;

const find = (selector) => document.querySelector(selector);
const firstField = (kind) => find(`#deciding[data-kind="${kind}"] .field :is(input, textarea, select)`);
const isSeen = () => performance.now() - shownAt >= SEEN_MS;

function move(step) {
  const links = [...document.querySelectorAll("#queue .rows a")];
  const at = links.findIndex((link) => link.hasAttribute("aria-current"));
  const ahead = step > 0 ? links.slice(at + 1) : links.slice(0, Math.max(at, 0)).reverse();
  (ahead.find((link) => !link.closest(".gone")) ?? (step > 0 && find("#queue [rel=next]")))?.click?.();
}

// The button comes after the facts. Until both have been in view, the key scrolls instead.
function turnPage(form, button) {
  const hasSkippedFacts = (location.hash && !("revisited" in form.dataset)) || button.top < 0;
  if (hasSkippedFacts) {
    form.dataset.revisited = "";
    scrollTo(0, 0);
  } else if (button.top > innerHeight) {
    scrollBy(0, Math.min(innerHeight * 0.85, button.bottom - innerHeight + 80));
  }
  return hasSkippedFacts || button.top > innerHeight;
}

function sendAndGoOn(form) {
  const button = form?.querySelector(".actions .primary");
  if (!button || form.inert || !isSeen() || !find("[data-outdated]").hidden) return;
  if (form.dataset.kind === "approve" && turnPage(form, button.getBoundingClientRect())) {
    shownAt = performance.now();
    return;
  }
  form.elements.then.value = "next";
  form.requestSubmit(button);
  form.elements.then.value = "";
}

const SHORTCUTS = {
  j: () => move(1),
  k: () => move(-1),
  a: () => firstField("respond")?.focus() ?? sendAndGoOn(find('#deciding[data-kind="approve"]')),
  e: () => firstField("respond")?.focus() ?? find('[data-key="e"]')?.click(),
  r: () => find('[data-key="r"]')?.click(),
  x: () => find("#queue li:has([aria-current]) input")?.click(),
  b: () => find("#selection :checked") && find('#selection [value="approve"]').click(),
  "/": () => (find("#search").offsetParent ? find("#search").focus() : find("#detail .back").click()),
  "?": () => find("#help").togglePopover(),
};

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  // While the next page loads, what is typed is meant for that one, and "a" may start a reason.
  if (!find("#list") || event.isComposing || isLeaving || find("form[inert]")) return;
  const isTyping = target.matches('textarea, select, input:not([type="checkbox"], [type="radio"])');
  if (event.repeat) {
    // A key that is still down from the last request must not press anything on this one.
    if (key === "Enter" && !target.matches("textarea")) event.preventDefault();
  } else if (key === "Enter" && (ctrlKey || metaKey)) {
    event.preventDefault();
    if (target.form && target.form.id !== "deciding") target.form.requestSubmit();
    else sendAndGoOn(find("#deciding"));
  } else if (key === "Escape") {
    if (isTyping) target.blur();
    else if (!find(":popover-open") && !find("[data-typed]")) (find('[data-key="Escape"]') ?? find("#detail .back"))?.click();
  } else if (!(isTyping || ctrlKey || metaKey || altKey) && "shortcuts" in document.body.dataset) {
    const act = Object.hasOwn(SHORTCUTS, key.toLowerCase()) && SHORTCUTS[key.toLowerCase()];
    // A stray letter must not lead away from something half written.
    if (!act || (find("[data-typed]") && key !== "?")) return;
    event.preventDefault();
    act();
  }
});

document.addEventListener("submit", ({ defaultPrevented }) => (isLeaving ||= !defaultPrevented));
document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  const link = target.closest("a[href]:not([href^='#'], [target])");
  if (link && !(ctrlKey || metaKey || shiftKey)) isLeaving = true;
});

document.addEventListener("input", ({ target }) => {
  if (target.closest("#detail")) target.form?.setAttribute("data-typed", "");
});

// Ticks last across pages. Those on rows that are not shown go along in hidden boxes.
const idOf = (value) => value.split(":")[0];

function countSelected() {
  const ticked = [...document.querySelectorAll("#selection :checked")].map((box) => box.value);
  sessionStorage.setItem(SELECTION_KEY, JSON.stringify(ticked));
  find("[data-selected-count]").textContent = ticked.length;
}

function restoreSelected() {
  const decided = [find("[data-decided]")?.dataset.decided, find("#just-decided li")?.id.replace("last-", "")];
  const ticked = JSON.parse(sessionStorage.getItem(SELECTION_KEY) ?? "[]").filter((value) => !decided.includes(idOf(value)));
  const boxes = [...document.querySelectorAll("#queue input")];
  for (const box of boxes) box.checked = ticked.includes(box.value);
  const elsewhere = ticked.filter((value) => !boxes.some((box) => idOf(box.value) === idOf(value)));
  const hidden = (value) => Object.assign(document.createElement("input"), { type: "checkbox", name: "selected", value, checked: true });
  find("#ticked-elsewhere").replaceChildren(...elsewhere.map(hidden));
  countSelected();
}

document.addEventListener("change", ({ target }) => target.closest("#selection") && countSelected());
document.addEventListener("reset", ({ target }) => {
  target.removeAttribute("data-typed");
  if (target.id === "selection") setTimeout(countSelected);
});
document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-select-all]")) return;
  for (const box of document.querySelectorAll("#queue li:not(.gone) input")) box.checked = true;
  countSelected();
});

function sayPresent(isPresent) {
  const url = find("[data-presence]")?.dataset.presence;
  if (!url) return;
  const body = new URLSearchParams({ csrfmiddlewaretoken: find("[name=csrfmiddlewaretoken]").value });
  if (!isPresent) body.set("leaving", "");
  fetch(url, { method: "POST", body, keepalive: true }).then(() => isPresent && refresh(), () => {});
}

document.addEventListener("visibilitychange", () => {
  shownAt = performance.now();
  sayPresent(!document.hidden);
});

// Each request is a page of its own, so the list's place is carried across.
addEventListener("pagehide", () => {
  sessionStorage.setItem(LIST_KEY, JSON.stringify({ top: find("#list")?.scrollTop }));
});

function arrive() {
  if (!find("#list")) return;
  shownAt = performance.now();
  const { top = 0 } = JSON.parse(sessionStorage.getItem(LIST_KEY) ?? "{}");
  const current = find("#queue [aria-current]");
  if (current) find("#list").scrollTop = top;
  if (current?.offsetParent) current.scrollIntoView({ block: "nearest" });
  restoreSelected();
  find("[data-select-all]").hidden = false;
  if (matchMedia("(hover: hover)").matches) firstField("edit")?.focus();
}

document.addEventListener("sayso:replaced", () => {
  arrive();
  find("#deciding[data-keep]")?.setAttribute("data-typed", ""); // It came back with its typing.
});
arrive();
setTimeout(() => document.hidden || sayPresent(true), SEEN_MS);
setInterval(() => document.hidden || sayPresent(true), PRESENCE_MS);
