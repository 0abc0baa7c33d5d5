// The cases of one toolchain, by version.

const SHOW = {
  "": ["every outcome", () => true],
  failing: ["failing", (kind) => FAILING.includes(kind)],
  failed: ["failing, unexplained", (kind) => kind === "failed"],
  provoked: ["provoked", (kind) => kind === "provoked"],
  passed: ["passed", (kind) => kind === "passed"],
  built: ["compiled or lowered, not run", (kind) => ["compiled", "lowered"].includes(kind)],
  unsupported: ["unsupported or skipped", (kind) => kind === "inapplicable"],
  untested: ["not tested or unfinished", (kind) => ["untested", "unfinished"].includes(kind)],
  mutants: ["planted bugs", () => true],
};
const SEVERITY = Object.keys(data.marks).slice(0, 4);

/** Whether the versions on any one kind of hardware disagree. */
function hasChanged(results) {
  const groups = groupBy(results, (result) => result.column.setting);
  return [...groups.values()].some((group) => group.some((each) => each.outcome !== group[0].outcome));
}

function caseLegend() {
  const legend = document.querySelector(".legend").cloneNode(true);
  const more = { provoked: "provoked", inapplicable: "unsupported or skipped", untested: "not tested" };
  legend.querySelector(".partial").parentNode.replaceWith(...Object.entries(more).map(([kind, words]) =>
    h("li", h(`i.swatch.${kind}`, data.marks[kind] ?? "–"), ` ${words}`)));
  return legend;
}

function casesView(state) {
  const chosen = columnOf(state.env);
  const toolchain = chosen?.toolchain ?? state.toolchain ?? [...toolchains.keys()][0];
  const own = toolchains.get(toolchain) ?? [];
  const show = Object.hasOwn(SHOW, state.show ?? "") ? state.show ?? "" : "";
  const targetOf = (result) => result.detail.target ?? result.column.target;
  const matches = matcher(state.q);
  const all = unique(own.flatMap((column) => [...column.index.keys()])).sort((a, b) => a - b);
  const rows = [];
  const targets = new Set();
  for (const id of all.filter((each) => !state.suite || suiteOf(each) === state.suite)) {
    const results = own.map((column) => resultOf(column, id));
    const relevant = results.filter((result) => !result || isAboutCase(id, result));
    const present = relevant.filter(Boolean);
    const chosenResult = chosen && results[own.indexOf(chosen)];
    const kinds = (chosen ? [chosenResult] : relevant).map((result) => (result ? kindOf(result) : "untested"));
    const rowTargets = (chosenResult ? [chosenResult] : present).map(targetOf);
    rowTargets.forEach((target) => targets.add(target));
    if (state.target && !rowTargets.includes(state.target)) continue;
    if (present.some((result) => result.detail.mutant) !== (show === "mutants")) continue;
    if (state.issue && !present.some((result) => result.detail.issue === state.issue)) continue;
    if (!kinds.some(SHOW[show][1]) || (state.changed && !hasChanged(present))) continue;
    if (!matches(searchable(id, present))) continue;
    const severity = chosen ? SEVERITY.indexOf(kinds[0]) : -1;
    rows.push({ id, results, rank: severity >= 0 ? severity : SEVERITY.length + (kinds[0] === "untested" && !!chosen) });
  }
  rows.sort((a, b) => a.rank - b.rank);

  const shown = own.filter((column, at) => column === chosen || rows.some(({ id, results }) => results[at] && isAboutCase(id, results[at])));
  const head = h(
    "thead",
    h("tr", h("th.name", { rowspan: 2, scope: "col" }, "case"),
      [...groupBy(shown, (column) => column.setting)].map(([setting, group]) =>
        h("th", { colspan: group.length, scope: "colgroup" }, h("small", setting)))),
    h("tr", shown.map((column) => {
      const [version, ...more] = column.label.split(" ");
      return h(column === chosen ? "th.chosen" : "th", { scope: "col" }, version, h("small", more.join(" ")));
    })),
  );
  const body = h("tbody");
  const more = paged(body, rows, ({ id, results }, before) =>
    caseRows(id, before?.id, chosen, shown.map((column) => {
      const result = results[own.indexOf(column)];
      const mark = chip(result, true);
      // These links are not tab stops: the row's first link opens the case, which lists every version.
      return h(column === chosen ? "td.chosen" : "td", result ? h("a", { href: caseLink(id, column), tabindex: -1 }, mark) : mark);
    })), Math.max(20, Math.floor(1000 / (shown.length + 1))));

  const named = (any, names) => [["", any], ...[...names].filter(Boolean).sort().map((name) => [name, name])];
  const where = [state.suite ?? "Cases", state.target && `for ${state.target}`, `on ${chosen ? chosen.env : toolchain}`];
  const issue = issues.get(state.issue);
  return [
    heading(where.filter(Boolean).join(" ")),
    unknownEnvs(state.env),
    chosen?.warnings.map((warning) => h("p.warning", `Incomplete: ${warning}.`)),
    filters(
      search(state, "id, message or outcome"),
      toolchainFilter(toolchain, false, ["env", "suite", "target", "issue"]),
      select("Env", "env", state.env, [["", "any"], ...envOptions(own)]),
      select("Suite", "suite", state.suite, named("all", unique(all.map(suiteOf))), ["target"]),
      select("Target", "target", state.target, named("all", targets)),
      select("Show", "show", show, Object.entries(SHOW).map(([name, [text]]) => [name, text])),
      checkbox("Changed only", "changed", state),
    ),
    !!state.issue && h("p", "Only the cases of: ", issue ? prose(issue.title) : state.issue, " ", h("a", { href: link({ ...state, issue: "" }) }, "Show all")),
    show === "mutants" && h("p", "These faults are planted on purpose to test the suites. They say nothing of the toolchain."),
    h("p.faint", { role: "status" }, count(rows.length, "case"), !!chosen && `; failures on ${chosen.label} first`),
    rows.length > 0 && [caseLegend(), scrolling("Cases by version", h("table.list.grid.wide", head, body)), more],
  ];
}
