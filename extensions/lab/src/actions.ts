import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Dialog, Notification, showDialog } from "@jupyterlab/apputils";
import { Widget } from "@lumino/widgets";

import type { Connection } from "./connection";
import type { Documents } from "./documents";
import type { Ending } from "./ending";
import { paragraph } from "./help-link";
import type { Action, Outcome, VariablesAction } from "./messages";

const DOUBLE_CLICK_MS = 1000;
const SUCCESS_MS = 8000;
// JupyterLab cuts a longer one off.
const LONGEST_NOTIFICATION = 140;
const ANYWAY = "What still runs there ends, and variables that cannot be saved are lost.";
const NOT_SAVED = "Nothing was handed in, as an open file could not be saved.";
const NO_RECEIPT =
  "The connection is lost, so there is no receipt. Hand in again: the same files never count twice.";
const RESET = "All that you have installed into this Python with pip is removed. Your other files stay.";

/** What the buttons do: those in notices, and those in the server's HTML, wherever it is shown. */
export class Actions {
  private readonly handlers: Record<Action, (target: string) => unknown>;
  private readonly underWay = new Set<string>();

  constructor(
    connection: Connection,
    { commands, serviceManager: services }: JupyterFrontEnd,
    documents: Documents,
    ending: Ending,
  ) {
    const ifConfirmed =
      (action: VariablesAction, title: string, body: string, label: string) => async (target: string) => {
        if (await confirm(title, body, label)) await connection.ask({ action, target }, connection.outcome);
      };
    this.handlers = {
      "delete-variables": ifConfirmed(
        "delete-variables",
        "Delete these saved variables?",
        "A kernel that has them already keeps them.",
        "Delete",
      ),
      "load-variables": ifConfirmed(
        "load-variables",
        "Load the saved variables?",
        "They replace this kernel's variables of the same names.",
        "Load",
      ),
      "start-fresh": ifConfirmed(
        "start-fresh",
        "Start with a fresh kernel?",
        "Its variables are lost.",
        "Start fresh",
      ),
      cancel: async (target) => {
        if (!(await confirm(`Cancel job ${target}?`, "It loses its place in the queue.", "Give it up")))
          return;
        connection.send({ action: "cancel", target });
      },
      extend: () => connection.ask({ action: "extend" }, connection.outcome),
      "fetch-assignment": async (target) => {
        const outcome = await connection.ask({ action: "fetch-assignment", target }, connection.outcome);
        if (outcome?.folder) await commands.execute("filebrowser:go-to-path", { path: outcome.folder });
      },
      "hand-in": async (target) => {
        const own = documents.changed.filter(({ localPath }) =>
          `/${localPath}`.includes(`/assignments/${target}/`),
        );
        if (!(await documents.saveAll(own))) showOutcome({ worked: false, text: NOT_SAVED });
        else if (!(await connection.ask({ action: "hand-in", target }, connection.outcome))) {
          showOutcome({ worked: false, text: NO_RECEIPT });
        }
      },
      keep: () => connection.send({ action: "keep" }),
      move: () => ending.moveToGpuNotebook(),
      park: () => connection.ask({ action: "park" }, connection.outcome),
      "park-anyway": async () => {
        if (!(await confirm("Give the GPU back?", ANYWAY, "Give it back"))) return;
        await connection.ask({ action: "park-anyway" }, connection.outcome);
      },
      "reset-packages": async () => {
        if (!(await confirm("Remove your own packages?", RESET, "Remove"))) return;
        connection.send({ action: "reset-packages" });
      },
      "shut-down": async (kernelId) => {
        if (!(await confirm("Shut this kernel down?", "Its variables are lost.", "Shut down"))) return;
        await services.kernels.shutdown(kernelId);
        await services.sessions.refreshRunning();
      },
    };
    connection.outcome.connect((_, outcome) => showOutcome(outcome));
    document.addEventListener("click", ({ target }) => this.onClick(target), { capture: true });
  }

  /** A second click does nothing until the first has had its answer. */
  async run(action: Action, target = ""): Promise<void> {
    const key = `${action} ${target}`;
    if (this.underWay.has(key)) return;
    this.underWay.add(key);
    try {
      await this.handlers[action](target);
    } finally {
      setTimeout(() => this.underWay.delete(key), DOUBLE_CLICK_MS);
    }
  }

  private onClick(target: EventTarget | null): void {
    const button = target instanceof Element ? target.closest<HTMLElement>("[data-gpudesk-action]") : null;
    const { gpudeskAction = "", gpudeskTarget } = button?.dataset ?? {};
    if (Object.hasOwn(this.handlers, gpudeskAction)) void this.run(gpudeskAction as Action, gpudeskTarget);
  }
}

async function confirm(title: string, body: string, label: string): Promise<boolean> {
  const buttons = [Dialog.cancelButton(), Dialog.warnButton({ label })];
  return (await showDialog({ title, body, buttons })).button.accept;
}

function showOutcome({ worked, text }: Outcome): void {
  if (worked && text.length <= LONGEST_NOTIFICATION) {
    Notification.success(text, { autoClose: SUCCESS_MS });
  } else {
    const title = worked ? "Done" : "That did not work";
    const body = new Widget();
    body.node.append(paragraph(text));
    void showDialog({ title, body, buttons: [Dialog.okButton()] });
  }
}
