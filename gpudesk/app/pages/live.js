// Keeps #live up to date. It changes only what differs, so what is typed, focused, opened or scrolled stays as it is.
// #live may set data-seconds, or data-busy="True" for every second. It gets the event "refreshed" with the fetched page,
// and the event "outdated" on it asks for a refresh at once.
(() => {
  const PATIENCE_MS = 15000;
  const live = document.getElementById("live");
  const stale = Object.assign(document.createElement("p"), { id: "stale", className: "alert alert-warning sticky-top", role: "status", hidden: true });
  live.before(stale);

  const FOCUSABLE = "a, button, input, select, textarea, summary, [tabindex]";
  const FIXED = "input:is([type=hidden], [type=checkbox], [type=radio]):not([name^=_]), button";

  // What tells an element from its siblings: its id, its first data attribute, or else its looks and what it would send.
  function keyOf(node) {
    if (!(node instanceof Element)) return node.nodeName;
    const name = node.getAttribute("id") ?? [...node.attributes].find(({ name }) => name.startsWith("data-"))?.value;
    const looks = ["class", "aria-label"].map((attribute) => node.getAttribute(attribute));
    const fields = node.matches("form") ? [...node.elements] : node.matches("input, button") ? [node] : [];
    return JSON.stringify([node.nodeName, name ?? looks, fields.map((field) => [field.name, field.matches(FIXED) && field.value])]);
  }

  // These are the user's. A form keeps its id, or the second half of a double click could count as a new wish.
  const isUsers = (node, name) => ["open", "checked", "selected"].includes(name) || (name === "value" && node.matches("input"));

  function update(old, fresh) {
    if (!(old instanceof Element)) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (isUsers(old, name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
      if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
      else old.removeAttribute(name);
    }
    if (!old.matches("textarea")) updateChildren(old, fresh);
  }

  function updateChildren(old, fresh) {
    const unused = new Map();
    for (const child of old.childNodes) {
      const key = keyOf(child);
      if (!unused.has(key)) unused.set(key, []);
      unused.get(key).push(child);
    }
    const children = [...fresh.childNodes].map((child) => {
      const kept = unused.get(keyOf(child))?.shift();
      if (kept) update(kept, child);
      return kept ?? child;
    });
    for (const child of [...unused.values()].flat()) child.remove();
    let next = old.firstChild;
    for (const child of children) {
      // A move would cost such an element its focus and scroll position, so what stands before it moves instead.
      const isAhead = child.parentNode === old && next?.compareDocumentPosition(child) & Node.DOCUMENT_POSITION_FOLLOWING;
      if (isAhead && child instanceof Element && (child.matches(FOCUSABLE) || child.querySelector(FOCUSABLE))) next = child;
      if (child === next) next = next.nextSibling;
      else old.insertBefore(child, next);
    }
  }

  // Resolves to what is wrong, if anything.
  async function refresh() {
    const request = { headers: { "X-XSRFToken": {{ xsrf | tojson }} }, redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) };
    let reply, page;
    try {
      reply = await fetch(location.href, request);
      page = new DOMParser().parseFromString(await reply.text(), "text/html");
    } catch {
      return "The server is not answering. This page keeps trying.";
    }
    const fresh = reply.ok && page.getElementById("live");
    if (!fresh) return reply.status >= 500 ? "The server is not answering. This page keeps trying." : "Reload it.";
    linkToHelp(fresh);
    const focused = document.activeElement;
    update(live, fresh);
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
    live.dispatchEvent(new CustomEvent("refreshed", { detail: page }));
  }

  let wake;
  const nextCall = () => new Promise((resolve) => { wake = resolve; });
  const pause = () => new Promise((resolve) => setTimeout(resolve, 1000 * (live.dataset.busy === "True" ? 1 : live.dataset.seconds ?? 5)));
  document.addEventListener("visibilitychange", () => wake());
  live.addEventListener("outdated", () => wake());

  (async () => {
    for (let shownAt = new Date(), called = nextCall(); ;) {
      await Promise.race([called, pause()]);
      called = nextCall();
      if (document.hidden) continue;
      const problem = await refresh();
      if (!problem) shownAt = new Date();
      const text = problem ? `This page is no longer kept up to date. It shows the state at ${shownAt.toLocaleTimeString([], { timeStyle: "short" })}. ${problem}` : "";
      if (stale.textContent !== text) Object.assign(stale, { textContent: text, hidden: !problem });
    }
  })();
})();
