// Every page works without this file. It adds the keys, and refreshes what is still being computed.
"use strict";

const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token"); // A cookie has it now.
  history.replaceState(null, "", address);
}

// One press is one answer: a key that is held down must not answer pairs that nobody has seen.
let isSent = false;
addEventListener("pageshow", () => (isSent = false));
addEventListener("submit", (event) => {
  if (isSent) event.preventDefault();
  isSent = event.target.method === "post";
});

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a keyboard of another script, the key in the same place serves.
  const key = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^Key/, "");
  document.querySelector(`[aria-keyshortcuts="${CSS.escape(key.toLowerCase())}"]`)?.click();
});

async function refresh() {
  const part = document.querySelector("[data-refresh]");
  if (!part) return;
  await new Promise((resolve) => setTimeout(resolve, 400));
  const response = await fetch(part.dataset.refresh).catch(() => null);
  if (!response?.ok) {
    part.append("The server does not answer for this part. Reload the page.");
    return;
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  part.replaceWith(page.getElementById(part.id));
  refresh();
}
refresh();
