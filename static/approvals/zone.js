// Tells the server the reader's time zone, which browsers do not send by themselves.
"use strict";

{
  const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
  document.cookie = `sayso_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
}
