// Has the server run each notebook's cells, and keeps the tab, the server and the file in step.
import type { ISessionContext } from "@jupyterlab/apputils";
import { CodeCell, type ICodeCellModel } from "@jupyterlab/cells";
import { type INotebookTracker, NotebookActions } from "@jupyterlab/notebook";
import type { Contents } from "@jupyterlab/services";
import { Signal } from "@lumino/signaling";

import { newId } from "./browser";
import type { Connection } from "./connection";
import { Executions } from "./executions";
import type { CellOrigin, SavedCell } from "./messages";
import { type NotebookContext, NotebookFile } from "./notebook-file";

export function keepOutputs(
  notebooks: INotebookTracker,
  connection: Connection,
  contents: Contents.IManager,
): void {
  const open = new WeakMap<ISessionContext, OpenNotebook>();

  async function add(context: NotebookContext): Promise<void> {
    await context.ready;
    // Another drive is not the server's, and jupyter-collaboration saves in a way of its own.
    const isOurs = !contents.driveName(context.path) && !context.model.collaborative;
    if (!isOurs || context.isDisposed || open.has(context.sessionContext)) return;
    const widgetOf = (model: ICodeCellModel) =>
      notebooks
        .find((panel) => panel.context === context)
        ?.content.widgets.find((cell): cell is CodeCell => cell.model === model);
    open.set(context.sessionContext, new OpenNotebook(context, connection, contents, widgetOf));
  }
  notebooks.widgetAdded.connect((_, { context }) => void add(context));
  notebooks.forEach(({ context }) => void add(context));

  NotebookActions.outputCleared.connect((_, { notebook, cell }) => {
    const panel = notebooks.find(({ content }) => content === notebook);
    const id = panel && open.get(panel.sessionContext)?.executions.latestOf(cell.model.id);
    if (id && connection.job) connection.send({ action: "cleared", target: { id } });
  });

  // Every way of running a cell ends here, and nowhere else can a request get metadata.
  const execute = CodeCell.execute;
  CodeCell.execute = (cell, sessionContext, metadata) => {
    const notebook = open.get(sessionContext);
    const origin = notebook?.originOf(cell);
    const before = cell.outputArea.future;
    const reply = execute(cell, sessionContext, origin ? { ...metadata, gpudesk: { ...origin } } : metadata);
    const { future } = cell.outputArea;
    if (origin && future !== before) notebook?.executions.addOwn(cell.model.id, future);
    return reply;
  };
}

class OpenNotebook {
  readonly executions: Executions;
  private readonly file: NotebookFile;
  private readonly tab = newId();
  private job: string | undefined;
  private unreported: SavedCell[] = [];

  constructor(
    private readonly context: NotebookContext,
    private readonly connection: Connection,
    contents: Contents.IManager,
    widgetOf: (model: ICodeCellModel) => CodeCell | undefined,
  ) {
    const { tab } = this;
    this.executions = new Executions(context, widgetOf, () => this.follow());
    this.file = new NotebookFile(context, contents, this.executions, (cells) => this.report(cells));
    connection.opened.connect(() => this.follow(), this);
    connection.execution.connect((_, update) => update.tab === tab && this.executions.update(update), this);
    connection.changed.connect((_, change) => {
      if (change.tab !== tab) return;
      this.executions.loseAll(change.gone);
      this.file.catchUp();
    }, this);
    context.sessionContext.connectionStatusChanged.connect((_, status) => {
      if (status !== "connected" && this.executions.unfinished.length) this.follow();
    });
    connection.status.connect((_, { unsavedOutputs }) => {
      // So that the notebook's end offers it as a download.
      if (unsavedOutputs?.includes(context.localPath)) context.model.dirty = true;
    }, this);
    context.pathChanged.connect(() => this.follow());
    context.disposed.connect(() => {
      Signal.disconnectReceiver(this);
      this.report(this.executions.discard());
      if (this.job) connection.send({ action: "unfollow", target: { tab } });
    });
    this.follow();
  }

  originOf({ model }: CodeCell): CellOrigin | undefined {
    const { context, tab } = this;
    const source = model.sharedModel.getSource();
    if (!source.trim() || ![...context.model.cells].includes(model)) return undefined;
    const earlier = this.executions.latestOf(model.id);
    return { tab, path: context.localPath, earlier, ...this.file.noteRun(model.id, source) };
  }

  private follow(): void {
    const { connection, context, executions, tab } = this;
    if (context.isDisposed || !connection.job) return;
    // The new job may have one of them all the same, and then brings it back.
    const { unfinished } = executions;
    if (this.job && this.job !== connection.job) executions.loseAll(unfinished);
    this.job = connection.job;
    if (this.unreported.length) this.report([]);
    connection.send({ action: "follow", target: { tab, path: context.localPath, unfinished } });
  }

  private report(news: SavedCell[]): void {
    const { context, tab } = this;
    const cells = [...this.unreported, ...news];
    const request = { action: "saved-cells", target: { tab, path: context.localPath, cells } } as const;
    if (this.job) this.unreported = this.connection.send(request) ? [] : cells;
  }
}
