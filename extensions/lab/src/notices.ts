import { Notification } from "@jupyterlab/apputils";

import type { Actions } from "./actions";
import { sleep } from "./browser";
import type { Connection } from "./connection";
import { type Documents, savedOrNot } from "./documents";
import { helpButtons } from "./help-link";
import type { Notice } from "./messages";

// Tabs save in turn, so that the later one notices a file that both have changed.
const TURN_MS = 3000;

interface Toast {
  id: string;
  message: string;
  /** How the save went that it set off. */
  saved: string;
}

/** Shows each of the server's notices for as long as it holds. */
export function showNotices(connection: Connection, documents: Documents, actions: Actions): void {
  const toasts = new Map<string, Toast>();

  function add({ id, text, action, label, save, level }: Notice, turn: number): Toast {
    const buttons = action && label ? [{ label, callback: () => void actions.run(action) }] : [];
    const type = level ?? (save ? "warning" : "success");
    const options = { autoClose: false as const, actions: [...buttons, ...helpButtons(text)] };
    const toast = { id: Notification.emit(text, type, options), message: text, saved: "" };
    toasts.set(id, toast);
    if (save) void saveInTurn(toast, turn);
    return toast;
  }

  async function saveInTurn(toast: Toast, turn: number): Promise<void> {
    await sleep(turn * TURN_MS);
    toast.saved = savedOrNot(await documents.saveAll());
  }

  function show(notices: Notice[], turn = 0): void {
    for (const [key, toast] of toasts) {
      if (notices.some(({ id }) => id === key)) continue;
      Notification.dismiss(toast.id);
      toasts.delete(key);
    }
    for (const notice of notices) {
      const toast = toasts.get(notice.id) ?? add(notice, turn);
      const message = `${notice.text} ${toast.saved}`.trim();
      if (toast.message !== message) Notification.update({ id: toast.id, message });
      toast.message = message;
    }
  }

  connection.status.connect((_, { notices, turn }) => show(notices, turn));
  connection.farewell.connect(() => show([]));
}
