"use strict";
// Keeps a view current, and searches as you type.
{
  const POLL_MILLISECONDS = 2000;
  const gone = document.getElementById("gone");
  const fetched = async (address) => {
    const answer = await fetch(address).catch(() => null);
    const text = await answer?.text().catch(() => null);
    const page = new DOMParser().parseFromString(text ?? "", "text/html");
    return page.getElementById("main") && page;
  };

  // What was open, and what had the focus, is found again by its place.
  const swap = (page, selector) => {
    const [old, fresh] = [document, page].map((each) => each.querySelector(selector));
    if (!old || !fresh) return;
    const all = (root, kinds) => [...root.querySelectorAll(kinds)];
    const open = all(old, "details").map((details) => details.open);
    const focused = all(old, "a, summary").indexOf(document.activeElement);
    all(fresh, "details").forEach((details, at) => (details.open = open[at] ?? details.open));
    old.replaceChildren(...fresh.childNodes);
    all(old, "a, summary")[focused]?.focus({ preventScroll: true });
  };

  const refresh = async () => {
    const address = location.href;
    const page = await fetched(address);
    if (address !== location.href) return;
    if (!page) {
      // The rows that are there answer an earlier search. The next poll tries again.
      document.getElementById("found")?.replaceChildren("The dashboard did not answer.");
      document.body.dataset.seen = "";
      return;
    }
    const isSearch = [document, page].every((each) => each.getElementById("found"));
    // The tabs and the targets have the filter in their links.
    for (const part of [...(isSearch ? ["#found", "#targets"] : ["main"]), ".side nav"]) {
      swap(page, part);
    }
    document.body.dataset.seen = page.body.dataset.seen;
  };

  const poll = async () => {
    const answer = await fetch(document.body.dataset.stamp).catch(() => null);
    gone.hidden = Boolean(answer?.ok);
    if (!answer?.ok || document.getElementById("editor")) return;
    if ((await answer.text()) !== document.body.dataset.seen) await refresh();
  };
  const keepPolling = async () => {
    if (!document.hidden) await poll().catch(() => null);
    setTimeout(keepPolling, POLL_MILLISECONDS);
  };
  setTimeout(keepPolling, POLL_MILLISECONDS);

  let typed;
  document.addEventListener("input", ({ target: { form } }) => {
    if (!form?.matches(".filters")) return;
    clearTimeout(typed);
    typed = setTimeout(refresh, 120);
    // At once, so that Back has it however soon a link is followed.
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  });
  // A page that Back brings out of the browser's memory may have been left before its rows came.
  addEventListener("pageshow", (event) => {
    if (event.persisted && document.getElementById("found")) refresh();
  });

  // By the second click of a double click, another lesson's button may be under the pointer.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
  });
}
