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

/** Scrolls each wide matrix so that the newest version on its first hardware is visible. */
function showNewest() {
  for (const box of overview.querySelectorAll(".scroll")) {
    box.scrollLeft += box.querySelector(".setting").getBoundingClientRect().right - box.getBoundingClientRect().right;
  }
}

/** Draws the view and returns its heading. With `inPlace`, the focus and the caret stay put. */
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

// A link opens its view at the top. On Back, the browser restores the scroll position itself.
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
