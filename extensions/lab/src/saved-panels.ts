// A panel lives in its kernel, so one that was saved with a notebook would open as "model not found".
// The welcome notebook's is shown without a click, and any other gives way to a hint.
import { CodeCell } from "@jupyterlab/cells";
import { PageConfig } from "@jupyterlab/coreutils";
import type { NotebookPanel } from "@jupyterlab/notebook";

import { isOnDemand } from "./on-demand";
import { LIVE_PANEL } from "./sections";

// Only this very code is ever run unasked.
const WELCOME = "from gpudesk_notebook import panel\n\npanel()";
const WIDGET = "application/vnd.jupyter.widget-view+json";
const HINT = { "text/plain": "Run this cell to show the gpudesk panel." };

interface Output {
  data?: { [WIDGET]?: { model_id: string }; "text/plain"?: string | string[] };
}

/** When the notebook has opened, and whenever it has a fresh kernel. */
export async function renewSavedPanels(notebook: NotebookPanel): Promise<void> {
  const { context, sessionContext } = notebook;
  await context.ready;
  await sessionContext.ready;
  let isFresh = false;
  sessionContext.kernelChanged.connect(() => (isFresh = true));
  sessionContext.statusChanged.connect((_, status) => {
    if (status.endsWith("restarting")) isFresh = true;
    if (status !== "idle" || !isFresh) return;
    isFresh = false;
    void renew(notebook);
  });
  await renew(notebook);
}

async function renew({ content, context, sessionContext }: NotebookPanel): Promise<void> {
  const isNew = context.path === PageConfig.getOption("gpudeskWelcome");
  const awaitsFirstRun = (cell: CodeCell) => isNew && isWelcome(cell) && cell.model.executionCount === null;
  const cells = content.widgets
    .filter((cell) => cell instanceof CodeCell)
    .filter((cell) => panelsOf(cell).length || awaitsFirstRun(cell));
  const kernel = sessionContext.session?.kernel;
  if (!cells.length || !kernel) return;
  const reply = (await kernel.requestCommInfo({ target_name: "jupyter.widget" })).content;
  const live = "comms" in reply ? reply.comms : {};
  for (const cell of cells) {
    const panels = panelsOf(cell);
    const dead = panels.filter(({ id }) => !(id in live));
    if (!isWelcome(cell)) {
      for (const { output, index } of dead) cell.model.outputs.set(index, { ...output, data: HINT });
    } else if (isOnDemand()) {
      // Running it would take a GPU.
      const output = { output_type: "display_data", data: LIVE_PANEL, metadata: {} };
      if (dead.length || !cell.model.outputs.length) cell.model.outputs.fromJSON([output]);
    } else if (dead.length || !panels.length) {
      await CodeCell.execute(cell, sessionContext);
    }
  }
}

function panelsOf({ model }: CodeCell) {
  return model.outputs.toJSON().flatMap((output, index) => {
    const { data } = output as Output;
    const id = data?.[WIDGET]?.model_id;
    return id && [data["text/plain"]].flat().join("").startsWith("Panel(") ? { id, output, index } : [];
  });
}

function isWelcome({ model }: CodeCell): boolean {
  const tags: unknown = model.getMetadata("tags");
  return Array.isArray(tags) && tags.includes("gpudesk-panel") && model.sharedModel.getSource() === WELCOME;
}
