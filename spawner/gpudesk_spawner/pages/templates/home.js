// JupyterHub's own buttons lie outside #live, as its script changes them too. These lines keep them in step.
(() => {
  const live = document.getElementById("live");
  // Its script binds only the buttons that are there when the page loads.
  if (!document.getElementById("stop")) {
    const stop = { id: "stop", role: "button", className: "btn btn-lg btn-danger", textContent: "Stop My Server" };
    document.getElementById("start").before(Object.assign(document.createElement("a"), stop), " ");
    $("#stop").hide();
  }
  $(document).on("ajaxSend ajaxComplete", () => live.dispatchEvent(new Event("outdated")));
  live.addEventListener("refreshed", ({ detail: page }) => {
    const start = page.getElementById("start");
    $("#stop").toggle(Boolean(page.getElementById("stop")));
    $("#start").attr("href", start.getAttribute("href"));
    if ($("#start").text() !== start.textContent) $("#start").text(start.textContent);
    for (const row of page.querySelectorAll("[data-server-name]")) {
      const shown = $(`[data-server-name="${CSS.escape(row.dataset.serverName)}"]`);
      for (const control of [".server-link", ".stop-server", ".start-server", ".delete-server"]) {
        shown.find(control).toggleClass("hidden", row.querySelector(control).classList.contains("hidden"));
      }
    }
  });
})();
