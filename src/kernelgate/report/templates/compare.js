// Two envs side by side. The verdicts and changes are the gate's own, stored by comparisons.py.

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

/** Each case that the gate compared, with its change and the gate's reasons if it blocks. */
function differences({ changes, reasons }) {
  return Object.entries(changes).flatMap(([change, encoded]) =>
    [...decodeIds(encoded).keys()].map((id) => ({ id, change, reasons: (reasons[id] ?? []).map((at) => data.texts[at]) })));
}

/** The name that `kernelgate run` gives to a column's newest record, or a pattern for its shards. */
function recordFile(column) {
  const { env, sanitizer, shard } = runs[column.run];
  return [env, sanitizer, shard && `shard-*-of-${shard.count}`, "jsonl"].filter(Boolean).join(".");
}

/** Says why the report has no verdict for a pair, and gives the command that prints one. */
function notCompared(...sides) {
  const [old, now] = sides.map((column) => runs[column.run].toolchain?.name);
  const hasNoGpu = sides.some((column) => !runs[column.run].arch);
  const files = sides.map((column) => quoted(recordFile(column)));
  return [
    h("p.warning", { role: "status" }, "Not compared: ", old && now && old !== now
      ? `these envs are of different toolchains, ${old} and ${now}.`
      : "this report has too many results to compare every pair, so it compares the nearest versions first."),
    h("p", "To get the verdict, run this in the folder of the records. Change the file names if yours differ."),
    command(`kernelgate gate ${files.join(" ")}${hasNoGpu ? " --require compile" : ""}`),
  ];
}

function movedPackages(...sides) {
  const [before, after] = sides.map((column) =>
    new Map(runs[column.run].packages.map((at) => data.texts[at].split(/ (.*)/s, 2))));
  const names = unique([...before.keys(), ...after.keys()]).sort();
  return names.map((name) => [name, before.get(name), after.get(name)]).filter(([, old, now]) => old !== now);
}

const packageList = (moved) =>
  h("ul.packages", moved.map(([name, old, now]) => h("li", h("b", name), ` ${old ?? "absent"} → ${now ?? "absent"}`)));

/** The known issue that explains a result, or else the first line of its message. */
function explanation(result) {
  if (!result?.issue) return headline(result?.detail.message).slice(0, 200);
  return [kindOf(result) === "provoked" ? "Provoked: " : "Known issue: ", prose(result.issue.title)];
}

function differenceTable(change, found, baseline, candidate) {
  const body = h("tbody");
  const more = paged(body, found, ({ id, reasons, sides: [old, now] }, before) => {
    const side = change === "fixed" ? old : now;
    const isGood = ["passed", "compiled", "lowered"].includes(side?.outcome);
    const why = h("td.reason", reasons.map((text) => h("div", text)), !(isGood && reasons.length) && explanation(side));
    return caseRows(id, before?.id, side?.column ?? baseline, [h("td", chip(old)), h("td", chip(now)), why]);
  }, 50);
  const head = h("tr", ["case", baseline.label, candidate.label, "why"].map((name) => h("th", { scope: "col" }, name)));
  return h("section", { "data-change": change },
    h("h2", `${CHANGES[change]} (${number(found.length)})`),
    scrolling(CHANGES[change], h("table.list.wide.changes", h("thead", head), body)), more);
}

function compareView(state) {
  const groups = [...groupBy([...toolchains.values()].flat(), (column) => column.toolchain + column.setting).values()];
  const defaults = (groups.find((group) => group.length > 1) ?? columns).slice(-2);
  const baseline = columnOf(state.baseline) ?? defaults[0];
  const candidate = columnOf(state.candidate) ?? defaults.at(-1);
  if (columns.length < 2) return [heading("Compare"), h("p", "This report has fewer than two envs.")];
  if (!state.baseline && !state.candidate) {
    state = { ...state, baseline: baseline.key, candidate: candidate.key, changed: "1" };
    history.replaceState(null, "", link(state));
  }
  const results = data.comparisons[`${baseline.at},${candidate.at}`];
  const options = envOptions([...toolchains.values()].flat());
  const top = [
    heading("Can the pin move?"),
    filters(
      select("Baseline", "baseline", state.baseline ?? baseline.key, options),
      h("button", { type: "button", name: "swap", onclick: () => update({ baseline: candidate.key, candidate: baseline.key }) }, "⇄ Swap"),
      select("Candidate", "candidate", state.candidate ?? candidate.key, options),
      !!results?.compile && checkbox("Judge by builds (--require compile)", "require", state, "compile"),
    ),
  ];
  const unknown = unknownEnvs(state.baseline, state.candidate);
  if (unknown.some(Boolean)) return [top, unknown];
  if (baseline === candidate) return [top, h("p", "Choose two different envs.")];
  if (!results) return [top, notCompared(baseline, candidate)];

  const gate = (state.require === "compile" && results.compile) || results.run;
  const { verdict, evidence, doubts } = gate;
  const all = differences(gate)
    .map((each) => ({ ...each, sides: [baseline, candidate].map((column) => resultOf(column, each.id)) }));
  const totals = groupBy(all, (each) => each.change);
  const matches = matcher(state.q);
  const shown = groupBy(all.filter(({ id, change, reasons, sides }) =>
    !(state.changed && change === "unchanged") && (!state.suite || suiteOf(id) === state.suite) && matches(() => [...searchable(id, sides)(), ...reasons])),
  (each) => each.change);
  const countWhere = (test) => all.filter(({ sides }) => test(...sides)).length;
  const notes = [
    [countWhere((old, now) => old?.outcome === "passed" && now?.outcome === "passed"), "passed on both sides"],
    [countWhere((old, now) => !old && now), "with no result on the baseline"],
    [countWhere((_, now) => now && ["compiled", "lowered"].includes(now.outcome)), "built on the candidate, and not run"],
    [countWhere((_, now) => now && FAILING.includes(kindOf(now))), "failing on the candidate"],
    [countWhere((old, now) => old?.older || now?.older), "from an older version of a suite (†)"],
  ].filter(([n], at) => n || !at).map(([n, words]) => `${number(n)} ${words}`);
  const moved = movedPackages(baseline, candidate);
  const names = Object.keys(CHANGES);
  return [
    top,
    h(`div.banner.${verdict.toLowerCase()}`, { role: "status" },
      h("p", h("span.verdict", verdict), MEANINGS[verdict]),
      h("p.evidence", "Evidence on the candidate: ", data.texts[evidence], "."),
      doubts.length > 0 && h("ul.doubts", doubts.map((at) => h("li", "Too little evidence: ", prose(data.texts[at])))),
      h("p.strip", names.filter((name) => totals.has(name)).map((name) =>
        h(`span.chip.${name.split(" ")[0]}`, `${CHANGES[name]}: ${number(totals.get(name).length)}`))),
      h("p.faint", `The verdict of kernelgate gate on these records, with no waivers. Of ${count(all.length, "case")}: ${notes.join("; ")}.`)),
    moved.length > 0 && h("details", { open: moved.length <= 12 }, h("summary", `Packages that differ (${moved.length})`), packageList(moved)),
    filters(
      search(state, "id, message or outcome"),
      select("Suite", "suite", state.suite, [["", "all"], ...unique(all.map(({ id }) => suiteOf(id))).sort().map((name) => [name, name])]),
      checkbox("Changed only", "changed", state),
    ),
    names.filter((name) => shown.has(name)).map((name) => differenceTable(name, shown.get(name), baseline, candidate)),
    !shown.size && h("p", "No case fits these filters."),
  ];
}
