import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Dialog, showDialog } from "@jupyterlab/apputils";
import { PageConfig, URLExt } from "@jupyterlab/coreutils";
import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import { ServerConnection } from "@jupyterlab/services";
import { ToolbarButton } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

import { element } from "./browser";
import { paragraph } from "./help-link";

const TITLE = "Run in the background";
const WHAT =
  "The file, as it is now, runs from top to bottom, as a job of its own with this notebook's card. " +
  "Its outputs go into a copy beside it. If you may hold only one GPU, it starts once this notebook has given that back.";

interface Answer {
  job_id?: string;
  message: string;
}

export function offerBackgroundRuns({ serviceManager }: JupyterFrontEnd, notebooks: INotebookTracker): void {
  if (PageConfig.getOption("gpudeskRuns") !== "true") return;
  notebooks.widgetAdded.connect((_, notebook) => {
    let isAsking = false;
    const onClick = () => {
      if (isAsking) return;
      isAsking = true;
      void run(notebook, serviceManager.serverSettings).finally(() => (isAsking = false));
    };
    const button = new ToolbarButton({
      label: TITLE,
      tooltip: "It goes on after this notebook has ended",
      onClick,
    });
    if (!notebook.toolbar.insertAfter("cellType", "gpudesk-run", button))
      notebook.toolbar.addItem("gpudesk-run", button);
  });
}

async function run({ context }: NotebookPanel, settings: ServerConnection.ISettings): Promise<void> {
  const hours = element("input", { type: "number", min: "0.25", step: "any", value: "2" });
  const mail = element("input", { type: "checkbox", checked: true });
  const form = element("div", { className: "gpudesk-run-form" });
  form.append(
    element("p", { textContent: WHAT }),
    labelled("Hours at most", hours),
    labelled("Tell me when it has ended", mail),
  );
  const buttons = [Dialog.cancelButton(), Dialog.okButton({ label: "Start" })];
  if (!(await showDialog({ title: TITLE, body: new Widget({ node: form }), buttons })).button.accept) return;
  await showAnswer(await submit(context, { hours: hours.value, mail: mail.checked }, settings));
}

function labelled(text: string, field: HTMLElement): HTMLElement {
  const label = element("label", { textContent: text });
  label.append(field);
  return label;
}

async function submit(
  context: NotebookPanel["context"],
  wish: object,
  settings: ServerConnection.ISettings,
): Promise<Answer> {
  try {
    if (context.model.dirty) await context.save();
    const request = { method: "POST", body: JSON.stringify({ ...wish, path: context.localPath }) };
    const reply = await ServerConnection.makeRequest(
      URLExt.join(settings.baseUrl, "gpudesk/run"),
      request,
      settings,
    );
    return (await reply.json()) as Answer;
  } catch {
    return {
      message:
        "The file could not be saved, or the server gave no answer. Look at the hub's page Runs before you try again.",
    };
  }
}

async function showAnswer({ job_id, message }: Answer): Promise<void> {
  const body = element("div", { className: "gpudesk-run-form" });
  body.append(paragraph(message));
  if (job_id) {
    const href = `${PageConfig.getOption("hubHost")}${PageConfig.getOption("hubPrefix")}runs/${job_id}`;
    body.append(element("a", { href, target: "_blank", rel: "noopener", textContent: "Follow it" }));
  }
  const title = job_id ? "It is submitted" : "That did not work";
  await showDialog({ title, body: new Widget({ node: body }), buttons: [Dialog.okButton()] });
}
