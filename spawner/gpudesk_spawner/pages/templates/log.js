// Keeps #output up to date, by asking for the bytes that it lacks.
(async () => {
  const MOST_CHARACTERS = 4_000_000, FIRST_MS = 2000, LONGEST_MS = 10_000;
  const output = document.getElementById("output"), live = document.getElementById("live");
  const decoder = new TextDecoder();
  let position = "", text = "", pause = FIRST_MS;
  // Without colours, and with only the last state of each progress bar.
  const asOnATerminal = (raw) => raw.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split("\n")
    .map((line) => line.slice(line.trimEnd().lastIndexOf("\r") + 1)).join("\n");

  async function readMore() {
    const request = { headers: { "X-XSRFToken": {{ xsrf | tojson }} }, redirect: "manual" };
    const reply = await fetch(`${output.dataset.address}&from=${position}`, request);
    if (!reply.ok) throw new Error(reply.statusText);
    const start = Number(reply.headers.get("Gpudesk-Start")), bytes = await reply.arrayBuffer();
    text = asOnATerminal(text + decoder.decode(bytes, { stream: true }));
    if ((position === "" && start) || text.length > MOST_CHARACTERS) document.getElementById("cut").hidden = false;
    [position, text] = [start + bytes.byteLength, text.slice(-MOST_CHARACTERS)];
    if (bytes.byteLength) {
      const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 20;
      output.textContent = text;
      if (isAtEnd) output.scrollTop = output.scrollHeight;
    }
    return bytes.byteLength;
  }

  for (;;) {
    const wasOver = live.dataset.over === "True";
    const count = document.hidden ? null : await readMore().catch(() => null);
    if (wasOver && count === 0) return;
    pause = count ? FIRST_MS : Math.min(pause * 1.5, LONGEST_MS);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
})();
