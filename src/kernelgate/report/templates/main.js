// Draws the view that the address names.

const VIEWS = new Map(Object.entries({
  cases: casesView,
  case: caseView,
  compare: compareView,
  speed: speedView,
  issues: issuesView,
  history: historyView,
}));
const [overview, view] = ["overview", "view"].map((id) => document.getElementById(id));

/** Where a matrix is too wide, brings the newest version of its first hardware into view. */
function showNewest() {
  for (const box of overview.querySelectorAll(".scroll")) {
    box.scrollLeft += box.querySelector(".band").getBoundingClientRect().right - box.getBoundingClientRect().right;
  }
}

/** After a filter has changed, the focus and the caret stay where they were. */
function draw(inPlace) {
  const state = readState();
  const { name, selectionStart, selectionEnd } = document.activeElement;
  const render = VIEWS.get(state.view);
  view.replaceChildren(render ? h("div", render(state)) : "");
  [overview.hidden, view.hidden] = [!!render, !render];
  if (!render) showNewest();
  const tab = link({ view: render && (state.view === "case" ? "cases" : state.view) });
  for (const each of document.querySelectorAll("nav a")) {
    each.ariaCurrent = each.getAttribute("href") === tab ? "page" : null;
  }
  const title = (render ? view : overview).querySelector("h1");
  document.title = `${render ? title.textContent : "Compatibility report"} · kernelgate`;
  const field = inPlace && name && view.querySelector(`[name="${name}"]`);
  if (field) field.focus();
  if (field?.type === "search") field.setSelectionRange(selectionStart, selectionEnd);
  const table = !render && [...overview.querySelectorAll("[data-toolchain]")].find((each) => each.dataset.toolchain === state.toolchain);
  if (table) table.scrollIntoView();
  return table ? table.querySelector("h2") : title;
}

// The browser brings back the place on a step back in its history; a link starts at the top.
document.addEventListener("click", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey);
  const href = isPlain && event.target.closest("a")?.getAttribute("href");
  if (!href || !href.startsWith("#")) return;
  event.preventDefault();
  history.pushState(null, "", href);
  scrollTo(0, 0);
  draw().focus({ preventScroll: true });
});
addEventListener("popstate", () => draw());
draw();
document.body.dataset.ready = "true";
