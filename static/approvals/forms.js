// Keeps typing from being lost, and a form from being sent twice.
"use strict";

const SELECTION_KEY = `sayso-selection-${document.body.dataset.user}-${document.body.dataset.signedIn}`; // Ticks end with a sign-in.
const CONFIRM_AFTER_MS = 500; // So that the key which opened a confirmation cannot also give it.
const STUCK_MS = 10_000;

function csrfCookie() {
  const start = `${document.body.dataset.csrfCookie}=`;
  return document.cookie.split("; ").find((each) => each.startsWith(start))?.slice(start.length);
}

// Signing in again, as in another tab, gives a new token, and this page still holds the old one.
const cookieAtLoad = csrfCookie();
function renewTokens() {
  const cookie = csrfCookie();
  for (const input of cookie && cookie !== cookieAtLoad ? document.getElementsByName("csrfmiddlewaretoken") : []) {
    if (input.value === cookie) continue;
    // The old one still tells this copy of the form from any other.
    input.after(Object.assign(document.createElement("input"), { type: "hidden", name: "copy", value: input.value }));
    input.value = cookie;
  }
}

document.addEventListener("input", renewTokens, true);
document.addEventListener("click", renewTokens, true);

document.addEventListener("submit", (event) => {
  const form = event.target;
  renewTokens();
  if (form.method !== "post" || form.hasAttribute("hx-post")) return;
  const isSignedOut = !document.querySelector('[data-trouble="signed-out"]').hidden && csrfCookie() === cookieAtLoad;
  if ("sent" in form.dataset || (isSignedOut && "keep" in form.dataset)) return event.preventDefault();
  form.dataset.sent = "";
  setTimeout(() => delete form.dataset.sent, STUCK_MS);
}, true);

// A comment that is half written comes back with its request, until it is sent.
const draftKey = (form) => `sayso-${document.body.dataset.user}-${form.dataset.draft}`;

function restoreDrafts() {
  for (const box of document.querySelectorAll("[data-draft] textarea")) {
    box.value ||= sessionStorage.getItem(draftKey(box.form)) ?? "";
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.draft) sessionStorage.setItem(draftKey(target.form), target.value);
});
document.addEventListener("reset", ({ target }) => target.dataset.draft && sessionStorage.removeItem(draftKey(target)));
document.addEventListener("sayso:replaced", restoreDrafts);
restoreDrafts();

if (document.querySelector("[data-selection-spent]")) sessionStorage.removeItem(SELECTION_KEY);

// This page answers a POST, which Back or a reload would offer to send again.
const returnTo = document.querySelector("[data-return]")?.dataset.return;
if (returnTo) history.replaceState(null, "", returnTo);

document.addEventListener("keydown", ({ key, target, repeat, ctrlKey, metaKey, altKey }) => {
  if (key === "Escape" && returnTo && !target.value) return location.assign(returnTo);
  const isShortcut = ["j", "k"].includes(key.toLowerCase()) && "shortcuts" in document.body.dataset;
  if ((isShortcut || key === "Escape") && !(repeat || ctrlKey || metaKey || altKey)) document.querySelector("[data-onward]")?.click();
});

document.addEventListener("keydown", (event) => {
  const button = document.querySelector("[data-confirm] .primary");
  if (!button || event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
  event.preventDefault();
  // Until the end of the list has been in view, the key scrolls instead.
  if (button.getBoundingClientRect().top > innerHeight) scrollBy(0, innerHeight * 0.85);
  else if (performance.now() > CONFIRM_AFTER_MS) button.form.requestSubmit(button);
});

// In the rule editor, a condition on where a value came from offers the answers that there are.
function offerAnswers({ target, type }) {
  const clause = target.closest?.(".clause");
  if (!clause) return;
  const [operand, comparison, value] = clause.querySelectorAll("select, input");
  const list = { origin: "origins", is_new: "answers" }[operand.value.split("(")[0]];
  value.setAttribute("list", list ?? "");
  if (!list || type !== "input" || target !== operand) return;
  if (!["==", "!="].includes(comparison.value)) comparison.value = "==";
  const answers = [...value.list.options].map((option) => option.value);
  if (!answers.includes(value.value)) value.value = answers[0];
}
document.addEventListener("focusin", offerAnswers);
document.addEventListener("input", offerAnswers, true);
