import type { IStatusBar } from "@jupyterlab/statusbar";
import { Widget } from "@lumino/widgets";

import { element } from "./browser";
import type { Connection } from "./connection";

/** The GPU's memory and the time left, as a button. */
export function addToStatusBar(statusBar: IStatusBar, connection: Connection, onclick: () => void): void {
  const title = "Show GPU, quota and queue";
  const node = element("button", { className: "gpudesk-summary", title, textContent: "gpudesk", onclick });
  const item = new Widget({ node });
  statusBar.registerStatusItem("gpudesk", { item, align: "left", rank: 1000, priority: 100 });
  connection.status.connect((_, { summary }) => (node.textContent = summary));
  connection.closed.connect(() => (node.textContent = "Not connected"));
}
