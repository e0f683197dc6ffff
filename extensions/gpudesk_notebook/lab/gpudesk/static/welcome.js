// A panel lives in its kernel, so one that was saved with a notebook would open as "model not found".
// The welcome notebook's is shown without a click. Only the very code below is ever run unasked.
const WELCOME = "from gpudesk_notebook import panel\n\npanel()";
const WIDGET = "application/vnd.jupyter.widget-view+json";
const HINT = "Run this cell to show the gpudesk panel.";

export default async (use) => {
  const { INotebookTracker } = await use("@jupyterlab/notebook");
  const { CodeCell } = await use("@jupyterlab/cells");
  const { PageConfig } = await use("@jupyterlab/coreutils");

  async function renew({ content, context, sessionContext }) {
    const cells = content.widgets.filter((cell) => cell instanceof CodeCell);
    const panelsOf = ({ model }) => model.outputs.toJSON().filter(({ data }) => data?.[WIDGET] && /^Panel\(/.test([data["text/plain"]].flat().join("")));
    const isWelcome = ({ model }) => model.getMetadata("tags")?.includes("gpudesk-panel") && model.sharedModel.getSource() === WELCOME;
    const isNew = context.path === PageConfig.getOption("gpudeskWelcome");
    const shown = cells.filter((cell) => panelsOf(cell).length || (isNew && isWelcome(cell) && cell.model.executionCount === null));
    const kernel = sessionContext.session?.kernel;
    if (!shown.length || !kernel) return;
    const live = (await kernel.requestCommInfo({ target_name: "jupyter.widget" })).content.comms ?? {};
    for (const cell of shown) {
      const dead = panelsOf(cell).filter(({ data }) => !live[data[WIDGET].model_id]).map(({ data }) => data[WIDGET].model_id);
      if (!dead.length && panelsOf(cell).length) continue;
      if (isWelcome(cell)) await CodeCell.execute(cell, sessionContext);
      else cell.model.outputs.toJSON().forEach((output, index) => {
        if (dead.includes(output.data?.[WIDGET]?.model_id)) cell.model.outputs.set(index, { ...output, data: { "text/plain": HINT } });
      });
    }
  }

  return {
    id: "gpudesk:welcome",
    autoStart: true,
    requires: [INotebookTracker],
    activate: (app, notebooks) => notebooks.widgetAdded.connect(async (_, notebook) => {
      await notebook.context.ready;
      await notebook.sessionContext.ready;
      let isFresh = false;
      notebook.sessionContext.kernelChanged.connect(() => { isFresh = true; });
      notebook.sessionContext.statusChanged.connect((_, status) => {
        if (status.endsWith("restarting")) isFresh = true;
        if (status !== "idle" || !isFresh) return;
        isFresh = false;
        renew(notebook);
      });
      await renew(notebook);
    }),
  };
};
