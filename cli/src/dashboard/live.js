// @ts-check
/// <reference lib="dom" />
// Keeps the page current. The server renders and escapes all of it, so this only swaps nodes.

const PERIOD_MS = 1000;

/**
 * Replaces only what has changed, so that scrolling and selections survive.
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const hasSameShape = shown.cloneNode().isEqualNode(fresh.cloneNode()) &&
    [shown.childNodes, fresh.childNodes, fresh.children].every(
      (nodes) => nodes.length === shown.children.length,
    );
  if (hasSameShape) {
    Array.from(fresh.children).forEach((child, at) => update(shown.children[at], child));
  } else {
    shown.replaceWith(fresh);
  }
}

/** @returns {Promise<boolean>} Whether the server answered. */
async function refresh() {
  const html = await fetch(location.pathname).then((it) => it.ok ? it.text() : "", () => "");
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  const shown = document.querySelector("main");
  if (fresh && shown) update(shown, fresh);
  return fresh !== null;
}

/** @returns {Promise<void>} */
async function keepRefreshing() {
  // A tab that nobody sees asks nothing of the cluster.
  const isLive = document.hidden || await refresh();
  document.body.classList.toggle("stale", !isLive);
  const pulse = document.getElementById("pulse");
  if (pulse) pulse.textContent = isLive ? "live" : "quorate dashboard has stopped";
  setTimeout(keepRefreshing, PERIOD_MS);
}

setTimeout(keepRefreshing, PERIOD_MS);
