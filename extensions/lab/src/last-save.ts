// At the notebook's end, what JupyterLab cannot save goes over gpudesk's own socket, which needs neither the
// route nor the hub.
import type { DocumentRegistry } from "@jupyterlab/docregistry";

import { sleep } from "./browser";
import type { Connection } from "./connection";
import type { Documents } from "./documents";
import type { LastSave, UnsavedDocument } from "./messages";

const PATIENCE_MS = 6000;

export interface SaveResult extends LastSave {
  context: DocumentRegistry.Context;
}

/** Resolves to what became of each document that an ordinary save did not reach. */
export async function saveForTheLastTime(
  connection: Connection,
  documents: Documents,
  hasOtherTabs: boolean,
): Promise<SaveResult[]> {
  // Two tabs that save at once overwrite each other, unless it is a notebook. And a save waits for ever if it
  // has to ask about a file that has changed on disk.
  const safe = documents.changed.filter(
    ({ contentsModel }) => !hasOtherTabs || contentsModel?.type === "notebook",
  );
  await Promise.race([documents.saveAll(safe), sleep(PATIENCE_MS)]);
  return Promise.all(documents.changed.map((context) => saveOverSocket(connection, context)));
}

async function saveOverSocket(
  connection: Connection,
  context: DocumentRegistry.Context,
): Promise<SaveResult> {
  const { path, model, contentsModel } = context;
  const target: UnsavedDocument = {
    path,
    model:
      contentsModel?.type === "notebook"
        ? { type: "notebook", format: "json", content: model.toJSON() }
        : { type: "file", format: "text", content: model.toString() },
    hash: contentsModel?.hash ?? "",
  };
  const isAnswer = (answer: LastSave) => answer.path === path;
  const answer = await connection.ask({ action: "last-save", target }, connection.lastSave, isAnswer);
  if (answer?.at) model.dirty = false;
  return { path, ...answer, context };
}
