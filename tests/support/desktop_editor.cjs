// What VS Code's Jupyter extension does with the address that is pasted into it, through the library that it uses.
// Prints a cell's output, then keeps the kernel's connection until the server closes it.
const { ServerConnection, ServiceManager } = require("@jupyterlab/services");
const Ws = require("ws");

(async () => {
  const pasted = new URL(process.argv[2]), token = pasted.searchParams.get("token");
  let baseUrl = pasted.origin + pasted.pathname;
  // It takes a redirect to a login page for the server's true address.
  const location = (await fetch(baseUrl, { redirect: "manual" })).headers.get("location") ?? "";
  if (location.includes("login?")) baseUrl = location.slice(0, location.indexOf("login?"));
  class WebSocket extends Ws {
    constructor(url, protocols) {
      super(url, protocols, { headers: { Authorization: `token ${token}` } });
      this.on("close", (code) => code === 1008 && (console.log("turned out"), process.exit()));
    }
  }
  const wsUrl = baseUrl.replace("http", "ws");
  const serverSettings = ServerConnection.makeSettings({ baseUrl, wsUrl, token, appendToken: true, WebSocket });
  const { kernelspecs, kernels, sessions } = new ServiceManager({ serverSettings, standby: "never" });
  await Promise.all([kernelspecs.refreshSpecs(), kernels.refreshRunning(), sessions.refreshRunning()]);
  const kernel = { name: kernelspecs.specs.default };
  // The file is on the user's computer, so the server has none of this name.
  const session = await sessions.startNew({ path: "local-jvsc-1.ipynb", name: "local.ipynb", type: "notebook", kernel });
  await session.kernel.info;
  const cell = session.kernel.requestExecute({ code: process.argv[3] });
  cell.onIOPub = ({ content }) => content.text && process.stdout.write(`output ${content.text}`);
  await cell.done;
})();
