// Keeps JupyterLab connected to the job's sampler: status bar, warnings, saving, and the panel's buttons.
import { addDetails } from "./details.js";
import { makeSaving } from "./saving.js";

const RECONNECT_MS = 3000;
const REPORT_USE_MS = 3000;
// Tabs save in turn, so that the later one notices a file that both have changed.
const TURN_MS = 3000;
const DOUBLE_CLICK_MS = 1000;
const savedOrNot = (worked) => worked ? "Your open files are saved." : "Some open files could NOT be saved.";

export default async (use) => {
  const { Dialog, Notification, showDialog } = await use("@jupyterlab/apputils");
  const { PageConfig, URLExt } = await use("@jupyterlab/coreutils");
  const { IDocumentManager } = await use("@jupyterlab/docmanager");
  const { IStatusBar } = await use("@jupyterlab/statusbar");
  const { Widget } = await use("@lumino/widgets");

  async function activate(app, documents, statusBar) {
    const showDetails = await addDetails(use, app, statusBar);
    const toasts = new Map(), underWay = new Set();
    let socket, moveTo, onExtended, moving = false, ended = false, reportedUseAt = 0;
    const send = (action, target) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify({ action, target }));
    const saving = makeSaving(app, documents, send), saveAll = saving.saveAll;

    async function confirm(title, body, label) {
      return (await showDialog({ title, body, buttons: [Dialog.cancelButton(), Dialog.warnButton({ label })] })).button.accept;
    }

    const actions = {
      "shut-down": async (kernel) => {
        if (!await confirm("Shut this kernel down?", "Its variables are lost.", "Shut down")) return;
        await app.serviceManager.kernels.shutdown(kernel);
        await app.serviceManager.sessions.refreshRunning();
      },
      "reset-packages": async () => {
        const body = "All that you have installed into this Python with pip is removed. Your other files stay.";
        if (await confirm("Remove your own packages?", body, "Remove")) send("reset-packages");
      },
      extend: () => send("extend") !== false && new Promise((resolve) => { onExtended = resolve; }),
      move: async () => {
        const widget = app.shell.currentWidget;
        const path = widget && documents.contextForWidget(widget)?.path;
        if (!moveTo || !await saveAll()) return;
        moving = true;
        send("move");
        location.assign(URLExt.join(moveTo, path ? `lab/tree/${URLExt.encodeParts(path)}` : "lab"));
      },
    };
    // A second click does nothing until the first has had its answer.
    async function act(action, target) {
      const key = `${action} ${target ?? ""}`;
      if (underWay.has(key)) return;
      underWay.add(key);
      try {
        await (actions[action] ? actions[action](target) : send(action, target));
      } finally {
        setTimeout(() => underWay.delete(key), DOUBLE_CLICK_MS);
      }
    }

    function showNotices(notices, turn) {
      for (const [key, toast] of toasts) {
        if (notices.some(({ id }) => id === key)) continue;
        Notification.dismiss(toast.id);
        toasts.delete(key);
      }
      for (const { id, text, action, label, save, level } of notices) {
        if (!toasts.has(id)) {
          const options = { autoClose: false, actions: action ? [{ label, callback: () => act(action) }] : [] };
          const added = { id: Notification.emit(text, level, options), message: text, saved: "" };
          toasts.set(id, added);
          if (save) new Promise((resolve) => setTimeout(resolve, turn * TURN_MS)).then(saveAll).then((worked) => { added.saved = savedOrNot(worked); });
        }
        const toast = toasts.get(id), message = `${text} ${toast.saved}`.trim();
        if (toast.message !== message) Notification.update({ id: toast.id, message: toast.message = message });
      }
    }

    async function sayFarewell(text, otherTabs) {
      ended = true;
      showNotices([]);
      send("saving");
      const { copies, unsaved } = await saving.saveForGood(otherTabs);
      send("saved");
      if (moving) return;
      // Those about a save that failed, or about the kernel, would stand in front of this one.
      Dialog.flush();
      Dialog.tracker.forEach((dialog) => dialog.reject());
      const body = new Widget({ node: saving.report(`${text} ${savedOrNot(!unsaved.length)}`, copies, unsaved) });
      const buttons = [Dialog.cancelButton({ label: "Stay here" }), Dialog.okButton({ label: "Go to the hub" })];
      const { button } = await showDialog({ title: "This notebook has ended", body, buttons: buttons.slice(0, unsaved.length ? 1 : 2) });
      if (button.accept) location.assign(`${PageConfig.getOption("hubHost")}${PageConfig.getOption("hubPrefix")}home`);
    }

    function connect() {
      const { wsUrl, token, appendToken } = app.serviceManager.serverSettings;
      socket = new WebSocket(URLExt.join(wsUrl, "gpudesk/socket") + (appendToken && token ? `?token=${token}` : ""));
      socket.onclose = () => {
        onExtended?.();
        saving.onClosed();
        showDetails({ summary: "Not connected", sections: {} });
        setTimeout(connect, ended ? 10 * RECONNECT_MS : RECONNECT_MS);
      };
      socket.onopen = () => { ended = false; };
      socket.onmessage = ({ data }) => {
        const message = JSON.parse(data);
        if (message.farewell) sayFarewell(message.farewell, message.otherTabs);
        if (message.rescued) saving.onRescued(message.rescued);
        if (message.outcome) {
          const { worked, text } = message.outcome;
          onExtended?.();
          // A notification is cut off after 140 characters.
          if (worked && text.length <= 140) Notification.success(text, { autoClose: 8000 });
          else showDialog({ title: worked ? "Done" : "That did not work", body: text, buttons: [Dialog.okButton()] });
        }
        if (message.sections && !ended) {
          moveTo = message.moveTo;
          showDetails(message);
          showNotices(message.notices, message.turn);
        }
      };
    }

    connect();
    // A hidden tab may be frozen, or its laptop shut, by the time that the notebook ends.
    document.addEventListener("visibilitychange", () => document.hidden && documents.autosave && !ended && saveAll());
    document.addEventListener("click", ({ target }) => {
      const data = target.closest?.("[data-gpudesk-action]")?.dataset;
      if (data) act(data.gpudeskAction, data.gpudeskTarget);
    }, true);
    for (const kind of ["keydown", "pointerup", "wheel"]) {
      document.addEventListener(kind, () => {
        if (Date.now() - reportedUseAt < REPORT_USE_MS) return;
        reportedUseAt = Date.now();
        send("use");
      }, { capture: true, passive: true });
    }
  }

  return { id: "gpudesk:status", autoStart: true, requires: [IDocumentManager], optional: [IStatusBar], activate };
};
