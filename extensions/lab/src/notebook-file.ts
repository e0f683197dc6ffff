// JupyterLab asks which version to throw away when a notebook has changed on disk. Here the server and other
// tabs change it all the time, so a save first takes in what they have written.
import { Notification } from "@jupyterlab/apputils";
import type { ICodeCellModel } from "@jupyterlab/cells";
import type { DocumentRegistry } from "@jupyterlab/docregistry";
import type { INotebookContent, INotebookMetadata, IOutput } from "@jupyterlab/nbformat";
import type { INotebookModel } from "@jupyterlab/notebook";
import { type Contents, ServerConnection } from "@jupyterlab/services";

import { newId } from "./browser";
import type { Executions } from "./executions";
import { type Cell, isEqual, isSameOutput, isSameText, merge, mergeMetadata, type Metadata } from "./merge";
import type { CellOrigin, SavedCell } from "./messages";

const TRIES = 5;
const NOTICE_MS = 8000;

export type NotebookContext = DocumentRegistry.IContext<INotebookModel>;
type SaveOptions = Partial<Contents.IModel>;

/** JupyterLab has no public way to take part in a save. The browser tests hold these to each new version. */
interface ContextInternals {
  _maybeSave(options: SaveOptions): Promise<Contents.IModel>;
  _updateContentsModel(model: Contents.IModel): void;
}

interface Snapshot {
  cells: Cell[];
  metadata: Metadata;
}

export class NotebookFile {
  private base: Snapshot;
  private ran: Record<string, string[]> = {};
  private queue: Promise<unknown> = Promise.resolve();
  private edits = 0;
  private readonly internals: ContextInternals;

  constructor(
    private readonly context: NotebookContext,
    private readonly contents: Contents.IManager,
    private readonly executions: Executions,
    private readonly onSaved: (cells: SavedCell[]) => void,
  ) {
    this.base = this.snapshot();
    context.model.contentChanged.connect(() => this.edits++);
    this.internals = context as unknown as ContextInternals;
    const ask = this.internals._maybeSave.bind(context);
    this.internals._maybeSave = (options) => this.inTurn(() => this.save(options, ask));
    const revert = context.revert.bind(context);
    context.revert = async () => {
      await revert();
      [this.base, this.ran] = [this.snapshot(), {}];
      onSaved(executions.afterRevert(this.base.cells));
    };
  }

  /** For the server to find this cell in the file, or to add it. */
  noteRun(id: string, source: string): Omit<CellOrigin, "tab" | "path" | "earlier"> {
    const ids = this.context.model.sharedModel.cells.map((cell) => cell.getId());
    const inBase = (each: string) => this.base.cells.findIndex((cell) => cell.id === each);
    const order = ids.indexOf(id);
    const saved = this.base.cells[inBase(id)];
    const before = ids
      .slice(0, order)
      .map(inBase)
      .filter((index) => index >= 0);
    const index = saved ? inBase(id) : (before.at(-1) ?? -1) + 1;
    const ran = this.ran[id] ?? [];
    if (source !== saved?.source) this.ran[id] = [...ran.filter((each) => each !== source), source];
    const sources = [...(saved ? [saved.source] : []), ...ran];
    const neighbours = this.base.cells.slice(Math.max(0, index - 3), index + 4).map((cell) => cell.id);
    return { index, order, sources, isNew: !saved?.source, neighbours };
  }

  catchUp(): void {
    // The next save meets the same trouble, and says so.
    this.inTurn(() => this.takeIn()).catch(() => undefined);
  }

  private inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.queue.then(step);
    this.queue = result.catch(() => undefined);
    return result;
  }

  private async save(options: SaveOptions, ask: ContextInternals["_maybeSave"]): Promise<Contents.IModel> {
    const { context } = this;
    for (let tries = 1; ; tries++) {
      const replaces = await this.takeIn();
      const [base, snapshot, ran, edits] = [this.base, this.snapshot(), this.ran, this.edits];
      const [cells, noteSaved] = this.executions.beforeSave(snapshot.cells);
      const notebook = { ...options, content: context.model.toJSON() };
      const ranBefore = { ...ran };
      try {
        const saved = replaces === null ? await ask(notebook) : await this.replace({ ...notebook, replaces });
        // Unless the user has chosen to revert.
        if (this.base !== base || context.isDisposed) return saved;
        this.base = snapshot;
        this.ran = Object.fromEntries(Object.entries(ran).filter(([id, each]) => each !== ranBefore[id]));
        this.internals._updateContentsModel(saved);
        if (edits === this.edits) context.model.dirty = false;
        noteSaved();
        this.onSaved(cells);
        return saved;
      } catch (error) {
        if (statusOf(error) !== 409 || tries === TRIES) throw error;
      }
    }
  }

  private async replace(notebook: SaveOptions & { replaces: string }): Promise<Contents.IModel> {
    const { path } = this.context;
    const saved = await this.contents.save(path, notebook);
    // The site may have a contents manager of its own.
    return saved.hash ? saved : this.contents.get(path, { content: false, hash: true });
  }

  /** Resolves to the file's hash: "" if it has gone, and null if it cannot be joined with a notebook. */
  private async takeIn(): Promise<string | null> {
    const { context } = this;
    const [path, base] = [context.path, this.base];
    try {
      const { hash } = await this.contents.get(path, { content: false, hash: true });
      if (!hash || hash === context.contentsModel?.hash) return hash ?? null;
      const file = await this.contents.get(path, { type: "notebook", content: true, hash: true });
      if (context.isDisposed || context.path !== path || this.base !== base)
        return context.contentsModel?.hash ?? null;
      this.join(file.content as INotebookContent);
      this.internals._updateContentsModel(file);
      return file.hash ?? null;
    } catch (error) {
      if (statusOf(error) !== 400 && statusOf(error) !== 404) throw error;
      return statusOf(error) === 404 ? "" : null;
    }
  }

  private join(file: INotebookContent): void {
    const { model, localPath } = this.context;
    const [mine, wasDirty] = [this.snapshot(), model.dirty];
    const { executions, ran } = this;
    const versions = { base: this.base.cells, mine: mine.cells, theirs: file.cells as Cell[], ran };
    const { cells, theirs, conflicts } = merge(
      { ...versions, executed: executions.unsaved },
      newId,
      executions.whoseOutputs.bind(executions),
    );
    const metadata = mergeMetadata(this.base.metadata, mine.metadata, file.metadata);
    if (cells.length) applyCells(model, cells);
    if (!isEqual(metadata, mine.metadata)) model.sharedModel.setMetadata(metadata as INotebookMetadata);
    this.base = { cells: theirs, metadata: file.metadata };
    model.dirty = wasDirty;
    executions.showAll();
    const name = localPath.slice(localPath.lastIndexOf("/") + 1);
    if (conflicts) {
      const what = conflicts > 1 ? `${String(conflicts)} cells were` : "A cell was";
      const text = `${what} edited both here and elsewhere. ${name} has both versions now, this tab's first.`;
      Notification.warning(text, { autoClose: false });
    } else if (
      cells.length !== mine.cells.length ||
      cells.some((cell, i) => !isSameText(cell, mine.cells[i]))
    ) {
      Notification.info(`${name} was changed elsewhere. This tab has those changes now.`, {
        autoClose: NOTICE_MS,
      });
    }
  }

  private snapshot(): Snapshot {
    const { sharedModel } = this.context.model;
    return {
      cells: sharedModel.cells.map((cell) => cell.toJSON() as unknown as Cell),
      metadata: sharedModel.getMetadata(),
    };
  }
}

function statusOf(error: unknown): number | undefined {
  return error instanceof ServerConnection.ResponseError ? error.response.status : undefined;
}

/** A cell that stays keeps its editor, its undo history and its line to the kernel. */
function applyCells({ sharedModel, cells: models }: INotebookModel, cells: Cell[]): void {
  const indexOf = (id: string) => sharedModel.cells.findIndex((cell) => cell.getId() === id);
  for (const old of [...sharedModel.cells]) {
    const stays = cells.some(({ id, cell_type }) => id === old.getId() && cell_type === old.cell_type);
    if (!stays) sharedModel.deleteCell(indexOf(old.getId()));
  }
  cells.forEach((cell, index) => {
    const at = indexOf(cell.id);
    if (at < 0) {
      sharedModel.insertCell(index, cell as Parameters<typeof sharedModel.insertCell>[1]);
      return;
    }
    if (at !== index) sharedModel.moveCell(at, index);
    const shared = sharedModel.getCell(index);
    const old = shared.toJSON() as unknown as Cell;
    if (old.source !== cell.source) shared.setSource(cell.source);
    if (!isEqual(old.attachments, cell.attachments) && "setAttachments" in shared) {
      shared.setAttachments(cell.attachments as Parameters<typeof shared.setAttachments>[0]);
    }
    if (!isSameOutput(cell, old)) {
      const model = models.get(index) as ICodeCellModel;
      model.outputs.clear();
      model.trusted = cell.metadata.trusted === true;
      for (const output of cell.outputs ?? []) model.outputs.add(output as IOutput);
      model.executionCount = cell.execution_count ?? null;
    }
    if (!isEqual(shared.getMetadata(), cell.metadata)) shared.setMetadata(cell.metadata as object);
  });
  // JupyterLab gives a notebook that has lost its last cell an empty one.
  if (sharedModel.cells.length > cells.length)
    sharedModel.deleteCellRange(cells.length, sharedModel.cells.length);
}
