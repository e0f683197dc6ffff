import { ILabShell, type JupyterFrontEnd, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { IDocumentManager } from "@jupyterlab/docmanager";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker } from "@jupyterlab/notebook";
import { IStatusBar } from "@jupyterlab/statusbar";

import { Actions } from "./actions";
import { offerBackgroundRuns } from "./background-run";
import { element } from "./browser";
import { Connection } from "./connection";
import { Documents } from "./documents";
import { Ending } from "./ending";
import { followHelpAddress } from "./help-link";
import { showNotices } from "./notices";
import { offerGpuTerminal } from "./on-demand";
import { keepOutputs } from "./outputs";
import { renewSavedPanels } from "./saved-panels";
import { feedLivePanels } from "./sections";
import { SidePanel } from "./side-panel";
import { addToStatusBar } from "./status-bar";
import { reportUserActivity } from "./user-activity";

/** The address of the folder that this script was loaded from. */
declare const __webpack_public_path__: string;

const status: JupyterFrontEndPlugin<void> = {
  id: "gpudesk:status",
  description: "Shows the job's status and warnings, and keeps open files and their outputs.",
  autoStart: true,
  requires: [IDocumentManager],
  optional: [IStatusBar, ILabShell, INotebookTracker],
  activate(
    app: JupyterFrontEnd,
    manager: IDocumentManager,
    statusBar: IStatusBar | null,
    labShell: ILabShell | null,
    notebooks: INotebookTracker | null,
  ) {
    document.head.append(element("link", { rel: "stylesheet", href: `${__webpack_public_path__}panel.css` }));
    const connection = new Connection(app.serviceManager.serverSettings);
    const documents = new Documents(app.shell, manager);
    const actions = new Actions(connection, app, documents, new Ending(connection, documents));
    const sidePanel = new SidePanel(connection, labShell);
    app.shell.add(sidePanel, "right", { rank: 50 });
    if (statusBar) addToStatusBar(statusBar, connection, () => app.shell.activateById(sidePanel.id));
    feedLivePanels(connection);
    followHelpAddress(connection);
    showNotices(connection, documents, actions);
    documents.saveWhenHidden(connection);
    reportUserActivity(connection);
    if (notebooks) keepOutputs(notebooks, connection, app.serviceManager.contents);
  },
};

const welcome: JupyterFrontEndPlugin<void> = {
  id: "gpudesk:welcome",
  description: "Shows the welcome notebook's panel, and replaces panels whose kernel has gone.",
  autoStart: true,
  requires: [INotebookTracker],
  activate(_: JupyterFrontEnd, notebooks: INotebookTracker) {
    notebooks.widgetAdded.connect((_, notebook) => void renewSavedPanels(notebook));
  },
};

const gpuTerminal: JupyterFrontEndPlugin<void> = {
  id: "gpudesk:gpu-terminal",
  description: "Adds a terminal on the GPU to the launcher of a notebook with a GPU on demand.",
  autoStart: true,
  requires: [ILauncher],
  activate: offerGpuTerminal,
};

const backgroundRuns: JupyterFrontEndPlugin<void> = {
  id: "gpudesk:background-runs",
  description: "Adds a button that submits a notebook as a run.",
  autoStart: true,
  requires: [INotebookTracker],
  activate: offerBackgroundRuns,
};

export default [status, welcome, gpuTerminal, backgroundRuns];
