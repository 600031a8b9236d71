// Has the person's device sign the challenge for these values, and sends the form with its answer.
"use strict";

document.addEventListener("click", async ({ target: button }) => {
  if (!button.matches("[data-passkey]")) return;
  try {
    const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(JSON.parse(button.dataset.passkey).publicKey);
    button.form.elements.credential.value = JSON.stringify(await navigator.credentials.get({ publicKey }));
    button.form.requestSubmit();
  } catch {
    button.form.querySelector("[data-passkey-failed]").hidden = false;
  }
});
