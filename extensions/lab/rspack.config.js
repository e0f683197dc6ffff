const { CopyRspackPlugin } = require("@rspack/core");

// The style sheet stays a file of its own: kernels read it by this path, for the panel in a cell.
module.exports = {
  plugins: [new CopyRspackPlugin({ patterns: [{ from: "style/panel.css", info: { minimized: true } }] })],
};
