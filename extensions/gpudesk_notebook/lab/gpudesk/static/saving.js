// Saves the open documents. At the notebook's end, what JupyterLab cannot save goes over gpudesk's own socket,
// which needs neither the route nor the hub. What the server cannot write either is offered as a download.
const PATIENCE_MS = 6000;
const element = (tag, settings) => Object.assign(document.createElement(tag), settings);

export function makeSaving(app, documents, send) {
  const waiting = new Map();
  const changed = () => [...new Set([...app.shell.widgets("main")].map((widget) => documents.contextForWidget(widget)))]
    .filter((context) => context?.model.dirty && context.contentsModel);

  // Resolves to whether every file could be saved.
  async function saveAll() {
    const saves = changed().map((context) => context.save());
    return (await Promise.allSettled(saves)).every(({ status }) => status === "fulfilled");
  }

  function rescue({ path, model, contentsModel }) {
    const content = contentsModel.type === "notebook"
      ? { type: "notebook", format: "json", content: model.toJSON() }
      : { type: "file", format: "text", content: model.toString() };
    return new Promise((resolve) => {
      waiting.set(path, resolve);
      if (send("rescue", { path, model: content, hash: contentsModel.hash ?? "" }) === false) resolve({});
    });
  }

  async function saveForGood(otherTabs) {
    // A save waits for ever if it has to ask about a file that has changed on disk. Two at once overwrite each other.
    if (!otherTabs) await Promise.race([saveAll(), new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
    const copies = [], unsaved = [];
    await Promise.all(changed().map(async (context) => {
      const { at, problem } = await rescue(context);
      if (!at) return unsaved.push({ context, problem });
      if (at !== context.path) copies.push(`${context.path} could not be replaced, so your version is ${at}.`);
      context.model.dirty = false;
    }));
    return { copies, unsaved };
  }

  function report(text, copies, unsaved) {
    const node = element("div", { className: "gpudesk-farewell" });
    const problems = new Set(unsaved.map(({ problem }) => problem).filter(Boolean));
    const advice = unsaved.length ? ["Download them now. Or keep this tab open, start the notebook again, and save then."] : [];
    node.append(...[text, ...copies, ...problems, ...advice].map((textContent) => element("p", { textContent })));
    for (const { context } of unsaved) {
      const download = context.path.split("/").pop(), href = URL.createObjectURL(new Blob([context.model.toString()]));
      node.appendChild(element("p")).append(element("a", { href, download, textContent: `Download ${download}` }));
    }
    return node;
  }

  return {
    saveAll, saveForGood, report,
    onRescued: (answer) => waiting.get(answer.path)?.(answer),
    onClosed: () => waiting.forEach((resolve) => resolve({})),
  };
}
