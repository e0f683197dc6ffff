import { Dialog, showDialog } from "@jupyterlab/apputils";
import { PageConfig, URLExt } from "@jupyterlab/coreutils";
import { Widget } from "@lumino/widgets";

import { element } from "./browser";
import type { Connection } from "./connection";
import { type Documents, savedOrNot } from "./documents";
import { paragraph } from "./help-link";
import { type SaveResult, saveForTheLastTime } from "./last-save";
import type { FarewellMessage } from "./messages";

const ADVICE = "Download them now. Or keep this tab open, start the notebook again, and save then.";

/** Saves when the notebook ends, and then says why it ended, or leads on to the GPU notebook. */
export class Ending {
  private moveTo: string | null = null;
  private isMoving = false;
  private readonly kept = element("p");

  constructor(
    private readonly connection: Connection,
    private readonly documents: Documents,
  ) {
    connection.status.connect((_, { moveTo }) => (this.moveTo = moveTo));
    connection.kept.connect((_, sentences) => (this.kept.textContent = sentences.join(" ")));
    connection.farewell.connect((_, message) => void this.onFarewell(message));
  }

  async moveToGpuNotebook(): Promise<void> {
    const { moveTo } = this;
    const path = this.documents.currentPath;
    if (!moveTo || !(await this.documents.saveAll())) return;
    this.isMoving = true;
    this.connection.send({ action: "move" });
    location.assign(URLExt.join(moveTo, path ? `lab/tree/${URLExt.encodeParts(path)}` : "lab"));
  }

  private async onFarewell({ farewell, otherTabs }: FarewellMessage): Promise<void> {
    this.kept.textContent = "";
    this.connection.send({ action: "saving" });
    const results = await saveForTheLastTime(this.connection, this.documents, Boolean(otherTabs));
    this.connection.send({ action: "saved" });
    if (!this.isMoving) await showFarewell(farewell, results, this.kept);
  }
}

/** What the server could not write is offered as a download. */
async function showFarewell(farewell: string, results: SaveResult[], kept: HTMLElement): Promise<void> {
  const unsaved = results.filter(({ at }) => !at);
  const lines = [
    `${farewell} ${savedOrNot(!unsaved.length)}`,
    ...results.flatMap(({ path, at }) =>
      at && at !== path ? `${path} could not be replaced, so your version is ${at}.` : [],
    ),
    ...new Set(unsaved.flatMap(({ problem }) => problem ?? [])),
    ...(unsaved.length ? [ADVICE] : []),
  ];
  const node = element("div", { className: "gpudesk-farewell" });
  node.append(...lines.map(paragraph), ...unsaved.map(downloadLink), kept);

  // Those about a save that failed, or about the kernel, would stand in front of this one.
  Dialog.flush();
  Dialog.tracker.forEach((dialog) => dialog.reject());
  const buttons = [Dialog.cancelButton({ label: "Stay here" })];
  if (!unsaved.length) buttons.push(Dialog.okButton({ label: "Go to the hub" }));
  const body = new Widget({ node });
  const { button } = await showDialog({ title: "This notebook has ended", body, buttons });
  const home = `${PageConfig.getOption("hubHost")}${PageConfig.getOption("hubPrefix")}home`;
  if (button.accept) location.assign(home);
}

function downloadLink({ path, context }: SaveResult): HTMLElement {
  const download = path.slice(path.lastIndexOf("/") + 1);
  const href = URL.createObjectURL(new Blob([context.model.toString()]));
  const line = element("p");
  line.append(element("a", { href, download, textContent: `Download ${download}` }));
  return line;
}
