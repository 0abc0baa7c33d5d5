// Two envs side by side. Verdicts and changes are the gate's, looked up in what pairs.py asked it.

const CHANGES = {
  regression: "Regressions",
  "lost evidence": "Lost evidence",
  fixed: "Fixed",
  improvement: "Improved",
  other: "Other changes",
  unchanged: "Unchanged",
};
const MEANINGS = {
  UPGRADE: "No case regressed, and no evidence was lost.",
  HOLD: "A case regressed on the candidate, or the candidate does not install or import.",
  UNKNOWN: "No case regressed, but evidence was lost or is too weak.",
};

/** Each case that the gate compares, with its change. */
function differences(baseline, candidate, table) {
  const changes = new Map(Object.entries(data.changes[table]).flatMap(([change, steps]) => steps.map((step) => [step, change])));
  const changeOf = (row) => changes.get(baseline.kinds[row] * data.stride + candidate.kinds[row]) ?? "unchanged";
  return data.rows.map((row, id) => ({ id, change: changeOf(row) })).filter(({ change }) => change);
}

function movedPackages(...sides) {
  const [before, after] = sides.map((column) =>
    new Map(runs[column.run].packages.map((at) => data.texts[at].split(/ (.*)/s, 2))));
  const names = unique([...before.keys(), ...after.keys()]).sort();
  return names.map((name) => [name, before.get(name), after.get(name)]).filter(([, old, now]) => old !== now);
}

const packageList = (moved) =>
  h("ul.packages", moved.map(([name, old, now]) => h("li", h("b", name), ` ${old ?? "absent"} → ${now ?? "absent"}`)));

const isGood = (result) => ["passed", "compiled", "lowered"].includes(result?.outcome);

function reason(result) {
  if (!result?.issue) return headline(result?.detail.message).slice(0, 200);
  return [kindOf(result) === "provoked" ? "Provoked: " : "Known issue: ", prose(result.issue.title)];
}

/** What differs in the times and the generated code of a case that is good on both sides. */
function figures(...sides) {
  const [before, after] = sides.map(({ column, at, detail }) => new Map([
    ...(detail.timing ?? []).map((each) => [`time of ${each.name}`, `${figure(each.median)} µs`]),
    ...column.code[at].flatMap((kernel, n, all) => codeCells(kernel).slice(1)
      .map((cell, fact) => [(all.length > 1 ? `kernel ${n + 1}: ` : "") + CODE_NAMES[fact], cell])),
  ]));
  if (before.size && !after.size) return "The candidate has no times and no facts of its code.";
  const moved = [...before].filter(([name, value]) => after.has(name) && after.get(name) !== value);
  return moved.map(([name, value]) => `${name} ${value || "none"} → ${after.get(name) || "none"}`).join("; ");
}

function differenceTable(change, found, baseline, candidate) {
  const body = h("tbody");
  const more = paged(body, found, ({ id, sides: [old, now] }, before) => {
    const side = change === "fixed" ? old : now;
    const said = change !== "unchanged" && isGood(old) && isGood(now) ? figures(old, now) : reason(side);
    return caseRows(id, before?.id, side?.column ?? baseline, [h("td", chip(old)), h("td", chip(now)), h("td.said", said)]);
  }, 50);
  const head = h("tr", ["case", baseline.label, candidate.label, "why"].map((name) => h("th", { scope: "col" }, name)));
  return h("section", { "data-change": change },
    h("h2", `${CHANGES[change]} (${number(found.length)})`),
    scrolling(CHANGES[change], h("table.list.wide.steps", h("thead", head), body)), more);
}

function compareView(state) {
  const bands = [...groupBy([...toolchains.values()].flat(), (column) => column.toolchain + column.setting).values()];
  const usual = (bands.find((band) => band.length > 1) ?? columns).slice(-2);
  const baseline = columnOf(state.baseline) ?? usual[0];
  const candidate = columnOf(state.candidate) ?? usual.at(-1);
  if (columns.length < 2) return [heading("Compare"), h("p", "This report has fewer than two envs.")];
  if (!state.baseline && !state.candidate) {
    state = { ...state, baseline: baseline.key, candidate: candidate.key, changed: "1" };
    history.replaceState(null, "", link(state));
  }
  const judged = data.verdicts[baseline.at][candidate.at];
  const onBuilds = state.require === "compile" && judged.length > 1;
  const options = envOptions([...toolchains.values()].flat());
  const top = [
    heading("Can the pin move?"),
    filters(
      select("Baseline", "baseline", state.baseline ?? baseline.key, options),
      h("button", { type: "button", name: "swap", onclick: () => update({ baseline: candidate.key, candidate: baseline.key }) }, "⇄ Swap"),
      select("Candidate", "candidate", state.candidate ?? candidate.key, options),
      judged.length > 1 && checkbox("Judge by builds (--require compile)", "require", state, "compile"),
    ),
  ];
  const unknown = unknownEnvs(state.baseline, state.candidate);
  if (unknown.some(Boolean)) return [top, unknown];
  if (!judged.length) return [top, h("p", "Choose two different envs.")];

  const [verdict, table, doubts] = judged[Number(onBuilds)];
  const all = differences(baseline, candidate, table)
    .map((each) => ({ ...each, sides: [baseline, candidate].map((column) => resultOf(column, each.id)) }));
  const totals = groupBy(all, (each) => each.change);
  const matches = matcher(state.q);
  const shown = groupBy(all.filter(({ id, change, sides }) =>
    !(state.changed && change === "unchanged") && (!state.suite || suiteOf(id) === state.suite) && matches(searchable(id, sides))),
  (each) => each.change);
  const having = (test) => all.filter(({ sides }) => test(...sides)).length;
  const notes = [
    [having((old, now) => old?.outcome === "passed" && now?.outcome === "passed"), "passed on both sides"],
    [having((old, now) => !old && now), "with no result on the baseline"],
    [having((_, now) => now && ["compiled", "lowered"].includes(now.outcome)), "built on the candidate, and not run"],
    [having((_, now) => now && FAILING.includes(kindOf(now))), "failing on the candidate"],
    [having((old, now) => old?.older || now?.older), "from an older version of a suite (†)"],
  ].filter(([n], at) => n || !at).map(([n, words]) => `${number(n)} ${words}`);
  const moved = movedPackages(baseline, candidate);
  const names = Object.keys(CHANGES);
  return [
    top,
    h(`div.banner.${verdict.toLowerCase()}`, { role: "status" },
      h("p", h("span.verdict", verdict), MEANINGS[verdict]),
      doubts.length > 0 && h("ul.doubts", doubts.map((at) => h("li", "Too little evidence: ", prose(data.texts[at])))),
      h("p.strip", names.filter((name) => totals.has(name)).map((name) =>
        h(`span.chip.${name.split(" ")[0]}`, `${CHANGES[name]}: ${number(totals.get(name).length)}`))),
      h("p.faint", `The verdict of kernelgate gate on these records, with no waivers. Of ${count(all.length, "case")}: ${notes.join("; ")}.`)),
    moved.length > 0 && h("details", { open: moved.length <= 12 }, h("summary", `Packages that differ (${moved.length})`), packageList(moved)),
    filters(
      search(state, "id, message or outcome"),
      select("Suite", "suite", state.suite, [["", "all"], ...unique(all.map(({ id }) => suiteOf(id))).map((name) => [name, name])]),
      checkbox("Changed only", "changed", state),
    ),
    names.filter((name) => shown.has(name)).map((name) => differenceTable(name, shown.get(name), baseline, candidate)),
    !shown.size && h("p", "No case fits these filters."),
  ];
}
