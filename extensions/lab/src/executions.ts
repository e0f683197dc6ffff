// What a tab knows of each cell's latest execution. One that it has asked for shows as in plain JupyterLab, for
// as long as the tab gets all of it. Any other shows what the server sends.
import type { CodeCell, ICodeCellModel } from "@jupyterlab/cells";

import { FollowedOutputs } from "./followed-outputs";
import type { Cell } from "./merge";
import type { CellPlace, ExecutionUpdate, SavedCell } from "./messages";
import type { NotebookContext } from "./notebook-file";

/** In a cell's metadata, under "execution": the execution that the outputs in the file are from. */
const MARK = "gpudesk.id";

type Future = CodeCell["outputArea"]["future"];

interface Execution {
  id: string;
  /** Undefined until the tab has that cell. */
  cell?: string;
  place?: CellPlace;
  /** "lost" if its job ended before this tab had seen all of it. */
  state: "unfinished" | "done" | "lost";
  isSaved?: boolean;
  future?: Future;
  followed?: FollowedOutputs;
}

export class Executions {
  private readonly byId = new Map<string, Execution>();
  /** Replaced by a later one, whose outputs are therefore newer. */
  private readonly outdated = new Set<string>();

  constructor(
    private readonly context: NotebookContext,
    private readonly widgetOf: (model: ICodeCellModel) => CodeCell | undefined,
    private readonly onOutOfTouch: () => void,
  ) {}

  get unfinished(): string[] {
    return this.all.filter(({ state }) => state === "unfinished").map(({ id }) => id);
  }

  /** The cells whose newest outputs may be in no file. */
  get unsaved(): string[] {
    return this.all.flatMap(({ cell, isSaved, future }) => (cell && future && !isSaved ? [cell] : []));
  }

  latestOf(cell: string): string | null {
    return this.ofCell(cell)?.id ?? null;
  }

  addOwn(cell: string, future: Future): void {
    const execution: Execution = { id: future.msg.header.msg_id, cell, state: "unfinished", future };
    this.forget(this.ofCell(cell));
    this.byId.set(execution.id, execution);
    const finish = () => {
      if (!execution.followed && execution.state === "unfinished") execution.state = "done";
    };
    future.done.then(finish, () => {
      if (this.context.sessionContext.session?.kernel?.status.endsWith("restarting")) finish();
      if (this.unfinished.includes(execution.id) && !execution.followed) this.onOutOfTouch();
    });
  }

  update(update: ExecutionUpdate): void {
    const { id, earlier, place } = update;
    if (this.outdated.has(id)) return;
    const execution = this.byId.get(id) ?? { id, state: "unfinished" };
    if (earlier) {
      execution.place = place;
      execution.followed = new FollowedOutputs();
      for (const each of earlier) this.forget(this.byId.get(each));
    }
    if (!execution.followed) return;
    this.byId.set(id, execution);
    execution.followed.update(update);
    [execution.state, execution.isSaved] = [update.isDone ? "done" : "unfinished", false];
    this.show(execution);
  }

  /** After the cells have changed. */
  showAll(): void {
    for (const execution of this.all) if (!execution.followed?.hasShownTheEnd) this.show(execution);
  }

  /** Only the file can have more of these. */
  loseAll(ids: string[]): void {
    for (const execution of this.all) if (ids.includes(execution.id)) this.lose(execution);
  }

  /** Returns what the file has of those that go on. */
  afterRevert(cells: Cell[]): SavedCell[] {
    const discarded = this.discard();
    // Without ids in the file, the cells have all got new ones.
    if (this.context.model.nbformatMinor < 5) for (const execution of this.all) execution.cell = undefined;
    this.showAll();
    return [...discarded, ...this.beforeSave(cells)[0].filter(({ isDone }) => !isDone)];
  }

  /** If the file has this cell's outputs from an execution that the tab knows. */
  whoseOutputs({ id, metadata, execution_count }: Cell, hasChanged: boolean): "mine" | "theirs" | undefined {
    const mark = (metadata.execution as Record<string, string> | undefined)?.[MARK] ?? "";
    const execution = this.ofCell(id);
    if (execution?.id !== mark) {
      if (execution?.state === "unfinished" || this.outdated.has(mark)) return "mine";
      return execution?.state === "lost" && !execution.isSaved && hasChanged ? "theirs" : undefined;
    }
    if (execution.state === "done" || (execution.state === "unfinished" && !execution_count)) return "mine";
    this.lose(execution);
    return "theirs";
  }

  /** Returns what these cells hold of each execution, and a function to call once they are in the file. */
  beforeSave(cells: Cell[]): [SavedCell[], () => void] {
    const known = this.all.filter(({ cell, state }) => cell && state !== "lost");
    const saved = known.map(({ id, cell, state, followed }) => {
      const index = cells.findIndex((each) => each.id === cell);
      const found = cells[index];
      const place = found?.cell_type === "code" ? { cell: found.id, index, source: found.source } : null;
      return { id, isDone: state === "done", version: followed?.version ?? null, place };
    });
    const noteSaved = () =>
      known.forEach((execution, index) => {
        execution.isSaved =
          saved[index]?.isDone && saved[index].version === (execution.followed?.version ?? null);
      });
    return [saved, noteSaved];
  }

  /** What has ended before the user's eyes goes with the other changes. */
  discard(): SavedCell[] {
    const seen = this.all.filter(({ state, followed, isSaved }) => state === "done" && !followed && !isSaved);
    for (const execution of seen) this.forget(execution);
    return seen.map(({ id }) => ({ id, isDone: true, version: null, place: null }));
  }

  private get all(): Execution[] {
    return [...this.byId.values()];
  }

  private ofCell(cell: string): Execution | undefined {
    return this.all.find((execution) => execution.cell === cell);
  }

  private forget(execution: Execution | undefined): void {
    if (!execution) return;
    this.byId.delete(execution.id);
    this.outdated.add(execution.id);
    execution.future?.dispose();
  }

  private lose(execution: Execution): void {
    [execution.state, execution.followed] = ["lost", undefined];
    execution.future?.dispose();
    const model = this.modelOf(execution);
    if (model) model.executionState = "idle";
  }

  private show(execution: Execution): void {
    const { followed, future, state, id } = execution;
    const model = followed && this.modelOf(execution);
    if (!followed || !model) return;
    if (!execution.cell) {
      const rival = this.ofCell(model.id);
      // The server has yet to hear of the tab's own, which is the later one.
      if (rival?.state === "unfinished" && !rival.followed) return;
      this.forget(rival);
      execution.cell = model.id;
    }
    const kernel = this.context.sessionContext.session?.kernel;
    if (future && !future.isDisposed) {
      // It stays until the end, since Output widgets listen on it.
      future.onIOPub = future.onReply = future.onStdin = () => undefined;
      kernel?.removeInputGuard();
      if (state === "done") future.dispose();
    }
    // The server saves these, so they are no change of the user's.
    const wasDirty = this.context.model.dirty;
    followed.show(model, this.widgetOf(model), () => this.context.sessionContext.session?.kernel);
    model.setMetadata("execution", { ...(model.getMetadata("execution") as object | undefined), [MARK]: id });
    this.context.model.dirty = wasDirty;
  }

  private modelOf({ cell, place }: Execution): ICodeCellModel | undefined {
    const { cells, nbformatMinor } = this.context.model;
    const models = [...cells].filter((model): model is ICodeCellModel => model.type === "code");
    const found = models.find(({ id }) => id === (cell ?? place?.cell));
    if (found || cell || !place || nbformatMinor >= 5) return found;
    // Each tab makes up its own ids for a file that has none.
    const distance = (model: ICodeCellModel) => Math.abs([...cells].indexOf(model) - place.index);
    const alike = models.filter((model) => model.sharedModel.getSource() === place.source);
    return alike.sort((a, b) => distance(a) - distance(b))[0];
  }
}
