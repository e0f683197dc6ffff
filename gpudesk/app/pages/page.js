// The server knows a form that comes twice. But the second half of a double click may land on the next page's button.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("main .btn")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

// A file far beyond every limit would only have its connection cut.
addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  const megabytes = [...target.files].reduce((sum, file) => sum + file.size, 0) / 1e6;
  const most = Number(target.dataset.mostMb);
  target.setCustomValidity(megabytes > most ? `This has ${Math.ceil(megabytes)} MB, and the limit is ${most} MB. Choose something smaller.` : "");
  target.reportValidity();
});

// Messages are plain text wherever they come from, so their "ask the administrator" becomes a link here.
function linkToHelp(root) {
  const address = {{ (look.help or "") | tojson }};
  const walker = root.ownerDocument.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let text; address && (text = walker.nextNode());) {
    const found = /\b(?:(?:ask|tell)|(?<=show this to )) ?(?:the|an|your) administrator\b/i.exec(text.data);
    if (!found || text.parentElement.closest("a, button, pre, code, textarea, option, script, style, summary")) continue;
    const words = text.splitText(found.index);
    words.splitText(found[0].length);
    const link = Object.assign(document.createElement("a"), { href: address });
    words.replaceWith(link);
    link.append(words);
    walker.currentNode = words;
  }
}

// JupyterHub's own tables get the labels that ours have for a narrow screen, and their bare buttons a name.
function labelTables() {
  for (const button of document.querySelectorAll("[data-testid$=-collapse-button]:not([aria-label])")) {
    button.ariaLabel = `Details of ${button.dataset.testid.replace(/-collapse-button$/, "")}`;
  }
  for (const table of document.querySelectorAll(":is(table.table, #help table):has(> thead):not(.gpudesk-table)")) {
    table.classList.add("gpudesk-table");
    const headings = [...table.tHead.rows[0].cells];
    headings.forEach((cell, at) => table.style.setProperty(`--column-${at + 1}`, JSON.stringify(cell.innerText.trim())));
  }
}

function markCurrentPage() {
  const here = `${location.pathname.replace(/^\/hub\/spawn(-pending)?\b/, "/hub/home")}/`;
  const links = [...document.querySelectorAll("#thenavbar .me-auto a")];
  const current = links.find(({ pathname }) => here.startsWith(pathname.replace(/\/?$/, "/")));
  current?.setAttribute("aria-current", "page");
  current?.closest(".nav-item").querySelector(".nav-link").classList.add("active");
}

addEventListener("DOMContentLoaded", () => {
  markCurrentPage();
  linkToHelp(document.body);
  labelTables();
  new MutationObserver((changes) => {
    changes.forEach(({ target }) => linkToHelp(target));
    labelTables();
  }).observe(document.body, { childList: true, subtree: true });
  const main = document.querySelector("main") ?? document.querySelector("nav ~ div");
  Object.assign(main, { id: main.id || "main", tabIndex: -1, role: "main" }).style.outline = "none";
  document.getElementById("skip").href = `#${main.id}`;
});
