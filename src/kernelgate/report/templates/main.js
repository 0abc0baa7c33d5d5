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

/** Draws the view and returns its heading. With `inPlace`, the focus and the caret stay put. */
function draw(inPlace) {
  const state = readState();
  const { name, selectionStart, selectionEnd } = document.activeElement;
  const render = VIEWS.get(state.view);
  view.replaceChildren(render ? h("div", render(state)) : "");
  [overview.hidden, view.hidden] = [!!render, !render];
  fitColumns();
  showNewest();
  const tab = link({ view: render && (state.view === "case" ? "cases" : state.view) });
  for (const each of document.querySelectorAll("nav a")) {
    each.ariaCurrent = each.getAttribute("href") === tab ? "page" : null;
  }
  const title = (render ? view : overview).querySelector("h1");
  document.title = `${render ? title.textContent : "Compatibility report"} · kernelgate`;
  const field = inPlace && name && view.querySelector(`[name="${name}"]`);
  if (field) field.focus();
  if (field?.type === "search") field.setSelectionRange(selectionStart, selectionEnd);
  const isNamed = (each) => ["toolchain", "library"].some((key) => state[key] && each.dataset[key] === state[key]);
  const section = !render && [...overview.querySelectorAll("section")].find(isNamed);
  if (section) section.scrollIntoView();
  return section ? section.querySelector("h2") : title;
}

function follow(address) {
  history.pushState(null, "", address);
  scrollTo(0, 0);
  draw().focus({ preventScroll: true });
  savePlace();
}

function reopen() {
  const place = history.state;
  draw();
  if (place) restorePlace(place);
}

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  savePlace(anchor);
  if (!anchor.getAttribute("href").startsWith("#")) return;
  event.preventDefault();
  follow(anchor.getAttribute("href"));
});

const find = document.getElementById("find");
find.hidden = false;
find.onsubmit = (event) => {
  event.preventDefault();
  savePlace();
  follow(link({ view: data.issues.length ? "issues" : "cases", q: find[0].value }));
  find.reset();
};

history.scrollRestoration = "manual";
addEventListener("scrollend", () => savePlace(), { capture: true });
addEventListener("resize", fitColumns);
addEventListener("popstate", reopen);
reopen();
document.body.dataset.ready = "true";
