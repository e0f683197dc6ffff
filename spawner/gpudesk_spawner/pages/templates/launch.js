// A card's wait and its largest size follow what is chosen on it.
for (const card of document.querySelectorAll("form[data-profile]")) {
  let timer, asking;
  async function follow() {
    asking?.abort();
    asking = new AbortController();
    const query = new URLSearchParams(new FormData(card));
    const request = { headers: { "X-XSRFToken": {{ xsrf | tojson }} }, redirect: "manual", signal: asking.signal };
    const reply = await fetch(`{{ base_url }}chosen-card?${query}`, request);
    const fresh = new DOMParser().parseFromString(reply.ok ? await reply.text() : "", "text/html");
    for (const part of fresh.querySelectorAll("[data-follows]")) {
      const shown = card.querySelector(`[data-follows="${part.dataset.follows}"]`);
      if (shown && shown.innerHTML !== part.innerHTML) shown.innerHTML = part.innerHTML;
    }
    for (const { name, max, placeholder } of fresh.querySelectorAll("input[type=number]")) {
      Object.assign(card.elements[name], { max, placeholder });
    }
  }
  card.addEventListener("input", ({ target }) => {
    if (!["gpus", "hours", "cpus", "memory_gb"].includes(target.name)) return;
    // The server has the last word, and more GPUs may bring a higher limit before it has answered.
    for (const field of card.querySelectorAll("input[type=number]")) field.removeAttribute("max");
    clearTimeout(timer);
    timer = setTimeout(() => follow().catch(() => {}), 200);
  });
}
