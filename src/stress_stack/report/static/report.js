// The style sheet shows the view that the address names. This marks its tab, and filters tasks.
{
  const markTab = () => {
    const view = document.getElementById(decodeURIComponent(location.hash.slice(1)));
    const tab = `#${view?.dataset.tab ?? view?.closest(".view")?.id ?? "overview"}`;
    for (const link of document.querySelectorAll(".side nav a")) {
      link.ariaCurrent = link.hash === tab ? "page" : null;
    }
  };
  addEventListener("hashchange", markTab);
  markTab();
}
for (const form of document.querySelectorAll(".filters")) {
  // These are the rules of search.py.
  const folded = (text) =>
    text.normalize("NFKC").toLowerCase().replaceAll("_", "-").replaceAll("`", "");
  const isCommit = (word) => /^[0-9a-f]{4,}$/.test(word);
  const tasks = [...document.querySelectorAll(".tasks tbody tr")].map((row) => {
    const link = row.querySelector("a");
    const parts = [...row.cells[0].children, ...[...row.cells].slice(1)];
    return {
      row,
      link,
      taskPage: link && document.getElementById(decodeURIComponent(link.hash.slice(1))),
      text: folded([...parts.map((part) => part.textContent), row.dataset.origin].join(" ")),
      source: row.cells[2].textContent,
      difficulty: row.cells[3].textContent,
    };
  });
  const chosen = () => Object.fromEntries(new FormData(form));

  // Each task's Previous or Next is the nearest one that the filter lets through.
  const relink = (inOrder, relation) => {
    let nearest;
    for (const { row, link, taskPage } of inOrder.filter((task) => task.taskPage)) {
      const step = taskPage.querySelector(`.crumbs [rel=${relation}]`);
      if (step) Object.assign(step, { hidden: !nearest }, nearest && { hash: nearest.hash });
      if (!row.hidden) nearest = link;
    }
  };

  const filter = () => {
    const wanted = chosen();
    const words = folded(wanted.q).split(/\s+/).filter(Boolean);
    let count = 0;
    for (const task of tasks) {
      const has = (word) =>
        task.text.includes(word) || (isCommit(word) && task.row.dataset.commit.startsWith(word));
      const fits =
        ["source", "difficulty"].every((key) => !wanted[key] || wanted[key] === task[key]) &&
        words.every(has);
      task.row.hidden = !fits;
      count += fits;
    }
    const [some, all] = [count, tasks.length].map((number) => number.toLocaleString("en"));
    document.getElementById("matches").textContent = `${some} of ${all} shown`;
    const isFiltered = words.length || wanted.source || wanted.difficulty;
    for (const each of document.querySelectorAll(".if-filtered")) each.hidden = !isFiltered;
    relink(tasks, "prev");
    relink(tasks.toReversed(), "next");
  };

  // Each entry of the history keeps its filter. The address stays as it is: it may be signed.
  const remember = () => history.replaceState({ filter: chosen() }, "");
  const recall = () => {
    const kept = history.state?.filter;
    if (!kept) return remember();
    for (const [name, value] of Object.entries(kept)) {
      const field = form.elements[name];
      field.value = value;
      if (field.selectedIndex < 0) field.value = "";
    }
    filter();
  };
  form.hidden = false;
  form.addEventListener("input", () => {
    filter();
    remember();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("popstate", recall);
  filter();
  recall();
}
