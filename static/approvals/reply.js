// Shows a model's reply on its run's page, as it is written. The timeline has it once it is whole.
"use strict";

{
  let source = null;
  let askedWhile = null;

  function show(html) {
    const section = document.getElementById("reply");
    if (!section) return;
    section.hidden = !html;
    const text = section.querySelector(".value");
    if (text.innerHTML !== html) text.innerHTML = html; // The server has escaped it.
  }

  function stop() {
    source?.close();
    source = null;
    show("");
  }

  // A browser has few connections to a site, so only a page in view holds one, and only while the run works.
  function follow() {
    const { reply, status } = document.getElementById("run")?.dataset ?? {};
    if (!reply || document.hidden) return stop();
    if (source || (status === "waiting" && askedWhile === status)) return;
    askedWhile = status;
    source = new EventSource(reply);
    source.addEventListener("reply", ({ data }) => show(JSON.parse(data)));
    source.addEventListener("end", stop);
  }

  document.addEventListener("sayso:refreshed", follow);
  document.addEventListener("visibilitychange", follow);
  follow();
}
