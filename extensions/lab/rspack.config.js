const { CopyRspackPlugin } = require("@rspack/core");

// The style sheet stays a file of its own: kernels read it by this path, for the panel in a cell.
module.exports = {
  // Ids that come from a hash would depend on the folder in which it is built.
  optimization: { moduleIds: "natural" },
  plugins: [new CopyRspackPlugin({ patterns: [{ from: "style/panel.css", info: { minimized: true } }] })],
};
