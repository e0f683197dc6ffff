const element = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const RECONNECT_MS = 3000;
const CONFIRM_MS = 500;
// The hub writes to the stream every 8 seconds. The proxy does not close it when the hub dies.
const SILENCE_MS = 12000;
let leaving = false;
let shownChoices = "";

function showNotes(notes) {
  element("notes").replaceChildren(...notes.map((textContent) => make("p", { className: "alert alert-warning", textContent })));
}

function show(status) {
  element("place").textContent = status.position ?? "";
  for (const id of ["headline", "reason", "estimate"]) {
    // Screen readers announce every write.
    if (element(id).textContent !== (status[id] ?? "")) element(id).textContent = status[id] ?? "";
  }
  document.title = status.headline;
  showNotes(status.notes);
  element("meanwhile").hidden = !status.meanwhile;
  element("meanwhile-obstacle").textContent = status.meanwhile?.obstacle ?? "";
  element("open-meanwhile").disabled = Boolean(status.meanwhile?.obstacle);
  element("open-meanwhile").onclick = () => launch(status.meanwhile.server, status.meanwhile.options, "_blank");
  const choices = status.sooner ?? [];
  element("sooner").hidden = !choices.length;
  if (JSON.stringify(choices) === shownChoices) return;
  shownChoices = JSON.stringify(choices);
  element("sooner-choices").replaceChildren(...choices.map(({ label, options }) => make("button", {
    type: "button",
    className: "btn btn-success",
    textContent: label,
    onclick: async () => await cancel() && launch(gpudesk.server, options),
  })));
}

function launch(server, options, target = "") {
  const form = make("form", { method: "post", action: gpudesk.spawnUrl + (server && `/${server}`), target });
  for (const [name, values] of Object.entries({ ...options, _xsrf: jhdata.xsrf_token })) {
    form.append(...[values].flat().map(value => make("input", { type: "hidden", name, value })));
  }
  document.body.appendChild(form).submit();
}

async function cancel() {
  leaving = element("cancel").disabled = true;
  const request = { method: "DELETE", headers: { "X-XSRFToken": jhdata.xsrf_token } };
  if ((await fetch(gpudesk.serverUrl, request).catch(() => null))?.ok) return true;
  leaving = element("cancel").disabled = element("cancel-problem").hidden = false;
  element("cancel-problem").textContent = "The hub did not take the cancellation. Reload the page and try again.";
  return false;
}

async function* events() {
  const silence = new AbortController();
  let watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
  const reply = await fetch(gpudesk.progressUrl, { signal: silence.signal });
  if (reply.status >= 400 && reply.status < 500) yield { failed: true };
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

// "ready", "over" if the hub has no such start under way, or "silent" if it has gone away.
async function follow() {
  try {
    for await (const event of events()) {
      if (event.headline) show(event);
      if (event.ready) return "ready";
      if (event.failed) return "over";
    }
  } catch (error) {
    console.debug(error);
  }
  return "silent";
}

async function notify() {
  if (window.Notification?.permission !== "granted") return;
  new Notification("Your notebook is ready", { body: "It is open in your browser." });
  await pause(500);
}

// A reload while the hub goes down would end on the proxy's error page, so only a definite answer leads to one.
// A hub that is stopping also says "over", but not twice.
async function main() {
  show(gpudesk.status);
  for (let outcome, before; (outcome = await follow()) !== "ready"; before = outcome) {
    if (outcome === "over" && before === "over") return leaving || location.reload();
    if (outcome === "silent") showNotes(["The hub is not answering. You keep your place, and this page keeps trying."]);
    await pause(outcome === "silent" ? RECONNECT_MS : CONFIRM_MS);
  }
  // Some phones allow notifications only from a service worker, and throw.
  if (!leaving) await notify().catch(console.debug);
  if (!leaving) location.reload();
}

element("cancel").onclick = async () => await cancel() && location.assign(gpudesk.homeUrl);
element("notify").hidden = window.Notification?.permission !== "default";
element("notify").onclick = async () => { element("notify").hidden = await Notification.requestPermission() !== "default"; };
main();
