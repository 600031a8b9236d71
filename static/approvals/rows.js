// Turns the pages of a long list where it stands, so that nothing typed around it is lost.
"use strict";

async function turnRows(list, address, way) {
  try {
    const response = await fetch(address, { redirect: "manual" });
    const fresh = parse(await response.text()).querySelector(`[data-list="${list.dataset.list}"]`);
    // A list is named after its contents. If it is gone, a refresh says why.
    if (!fresh) return refresh();
    list.replaceWith(fresh);
    const used = fresh.querySelector(`[data-turn="${way}"], [data-arrange="${way}"]`);
    (used ?? fresh.querySelector(".row-pager")).focus();
    used?.setSelectionRange?.(used.value.length, used.value.length);
  } catch {
    showTrouble("offline");
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-turn]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  turnRows(link.closest("[data-list]"), link.href, link.dataset.turn);
});

function arrangeRows(control) {
  const list = control.closest("[data-list]");
  const address = new URL(control.closest("[data-link]").dataset.link, location);
  for (const each of control.closest("[data-link]").querySelectorAll("[data-arrange]")) {
    address.searchParams.set(`${list.dataset.list}-${each.dataset.arrange}`, each.value);
  }
  turnRows(list, address, control.dataset.arrange);
}

document.addEventListener("change", ({ target }) => {
  if (target.dataset.arrange && target.isConnected) arrangeRows(target);
});

// The box belongs to no form, so that Enter in it can never approve.
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key !== "Enter" || !(target.dataset.go || target.dataset.arrange === "filter")) return;
  event.preventDefault();
  event.stopPropagation();
  if (target.dataset.arrange) return arrangeRows(target);
  if (!target.value) return;
  const wanted = target.dataset.go + Math.trunc(target.valueAsNumber);
  const button = target.closest(".row-pager").querySelector("button[hidden]");
  if (button) Object.assign(button, { value: wanted }).click();
  else turnRows(target.closest("[data-list]"), wanted);
}, true);
