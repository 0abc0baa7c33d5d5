// Known issues, with the releases in which they came and went.

const RELEASE_STATES = {
  seen: ["seen", data.marks.severe, "a record shows it"],
  listed: ["listed", data.marks.error, "listed, and not shown by a record here"],
  clear: ["clear", data.marks.passed, "a record shows it absent"],
  "not shown": ["untested", "–", "no evidence"],
};

function releaseChip(name, text) {
  const [kind, mark, title] = RELEASE_STATES[name];
  return h(`span.chip.${kind}`, { title }, `${mark} ${text ?? title}`, !!text && h("span.screen-reader-only", `: ${title}`));
}

function issueBody(issue) {
  const isWeb = /^https?:\/\//.test(issue.link);
  return definitionList({
    Cause: prose(issue.cause),
    Workaround: prose(issue.workaround),
    Releases: h("span.strip", issue.releases.map((each) => releaseChip(each.sighting, each.version))),
    "Only with": issue.libraries,
    Report: isWeb ? h("a", { href: issue.link, rel: "noreferrer" }, issue.link) : issue.link,
    Links: [
      h("a", { href: link({ view: "cases", toolchain: issue.toolchain, issue: issue.id }) }, "its cases"), " · ",
      h("a", { href: link({ view: "issues", issue: issue.id }) }, issue.id),
    ],
  });
}

const isSevere = (issue) => data.outcomes[issue.outcome].known === "severe";

function issuesView(state) {
  const chosen = columnOf(state.env);
  const matches = matcher(state.q);
  const matching = data.issues.filter((issue) =>
    (!state.issue || issue.id === state.issue) &&
    (!state.toolchain || issue.toolchain === state.toolchain) &&
    (!chosen || chosen.listed.includes(issue.id)) &&
    (!state.open || !issue.first_fixed) &&
    matches(() => [issue.id, issue.title, issue.cause, issue.outcome, issue.message]));
  matching.sort((a, b) => isSevere(b) - isSevere(a));
  const item = (issue) =>
    h("details.issue", { open: !!state.issue },
      h("summary",
        h("span", prose(issue.title), !!issue.libraries && h("small", ` (${issue.libraries})`), !!chosen?.fixed.includes(issue.id) && [" ", h("span.chip.fixed", "no longer reproduces")]),
        h("span", chip({ outcome: issue.outcome, detail: {}, issue })),
        h("span", h("span.faint", "first bad: "), issue.from),
        h("span", h("span.faint", "first fixed: "), issue.to),
        h("span.strip", { "aria-hidden": "true" }, issue.releases.slice(-8).map((each) => releaseChip(each.sighting, each.version)))),
      h("div", issueBody(issue)));
  const part = (title, about, own) => own.length > 0 && h("section",
    h("h2", `${title} (${own.length})`), h("p.faint", about),
    [...groupBy(own, (issue) => issue.toolchain)].map(([toolchain, group]) => [
      h("h3", toolchain),
      h("div.issue-head", { "aria-hidden": "true" }, ["issue", "outcome", "first bad", "first fixed", "releases"].map((name) => h("span", name))),
      group.map(item),
    ]));
  const own = state.toolchain ? toolchains.get(state.toolchain) ?? [] : [...toolchains.values()].flat();
  return [
    heading("Known issues", !!chosen && ` of ${chosen.env}`),
    unknownEnvs(state.env),
    state.issue ? h("p", h("a", { href: link({ view: "issues" }) }, "Show all")) : filters(
      search(state, "title, cause or message"),
      toolchainFilter(state.toolchain, true, ["env"]),
      select("Env", "env", state.env, [["", "any"], ...envOptions(own)]),
      checkbox("With no confirmed fix", "open", state)),
    h("p.strip", Object.keys(RELEASE_STATES).map((name) => releaseChip(name))),
    part("Faults of a toolchain", "A stock install shows these. Those that give wrong results, faults or hangs come first. The first fixed release is the first that a record shows clear; releases with no record are left out.", matching.filter((issue) => !issue.provoked)),
    part("Provoked faults", "A case changes something on purpose to bring these out. No stock install shows them, and they count against no version.", matching.filter((issue) => issue.provoked)),
    !matching.length && h("p", "No known issue fits."),
  ];
}
