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

const issueKind = (issue) => (issue.provoked ? "Provoked bug" : issue.kind === "pitfall" ? "Pitfall" : "Known issue");

const ISSUE_SECTIONS = {
  "Known issue": ["Bugs of a toolchain", "A stock install shows these. Those that give wrong results, faults or hangs come first. The first fixed release is the first that a record shows clear; releases with no record are left out."],
  Pitfall: ["Pitfalls", "The toolchain does what it documents or intends, and a kernel's author must take care. A pitfall is never counted as a bug brought or fixed."],
  "Provoked bug": ["Provoked bugs", "A case changes something on purpose to bring these out. No stock install shows them, and they count against no version."],
};

function issueBody(issue) {
  const isWeb = /^https?:\/\//.test(issue.link);
  const twin = ids.indexOf(issue.twin);
  return definitionList({
    Cause: prose(issue.cause),
    Workaround: issue.workaround
      ? [prose(issue.workaround), twin >= 0 && [" ", h("a", { href: caseLink(twin) }, "The case that tests it")]]
      : "none on record",
    "Its message": issue.message && h("samp", issue.message),
    "Wrong answers": issue.answers && [issue.answers.slice(0, 5).map((each) => h("div", h("samp", each))), issue.answers.length > 5 && `and ${issue.answers.length - 5} more`],
    Releases: h("span.strip", issue.releases.map((each) => releaseChip(each.sighting, each.version))),
    "Only with": issue.libraries,
    "Fixed in the build": issue.fixed_in_build,
    Upstream: [issue.link_kind, isWeb && [" ", h("a", { href: issue.link, rel: "noreferrer" }, issue.link)]],
    Reproducer: issue.reproducer && h("code", issue.reproducer),
    Cases: h("a", { href: link({ view: "cases", toolchain: issue.toolchain, issue: issue.id }) }, "the cases that show it"),
  });
}

const isSevere = (issue) => data.outcomes[issue.outcome].known === "severe";
const issueChip = (issue) => chip({ outcome: issue.outcome, detail: {}, issue });
const releaseLegend = () => h("p.strip", Object.keys(RELEASE_STATES).map((name) => releaseChip(name)));

/** One issue, at an address of its own. */
function issueView(id) {
  const issue = issues.get(id);
  const back = h("p", h("a", { href: link({ view: "issues" }) }, "← All known issues"));
  if (!issue) return [back, heading("No such issue"), h("p", "This report has no known issue ", h("code", id), ".")];
  return [
    back,
    heading(prose(issue.title)),
    h("p", issueChip(issue), ` ${issueKind(issue)} of ${issue.toolchain}, `, h("code", issue.id), `. First bad: ${issue.from}. First fixed: ${issue.to}.`),
    issueBody(issue),
    releaseLegend(),
  ];
}

function issuesView(state) {
  if (state.issue) return issueView(state.issue);
  const chosen = columnOf(state.env);
  const { found, near } = findIssues(state.q, data.issues.filter((issue) =>
    (!state.toolchain || issue.toolchain === state.toolchain) &&
    (!chosen || chosen.listed.includes(issue.id)) &&
    (!state.open || !issue.first_fixed)));
  const sections = groupBy(found.toSorted((a, b) => isSevere(b) - isSevere(a)), issueKind);
  const item = (issue) =>
    h("div.issue",
      h("span", issueLink(issue), !!issue.libraries && h("small", ` (${issue.libraries})`), !!chosen?.fixed.includes(issue.id) && [" ", h("span.chip.fixed", "no longer reproduces")]),
      h("span", issueChip(issue)),
      h("span", h("span.faint", "first bad: "), issue.from),
      h("span", h("span.faint", "first fixed: "), issue.to),
      h("span.strip", { "aria-hidden": "true" }, issue.releases.slice(-8).map((each) => releaseChip(each.sighting, each.version))));
  const section = ([kind, [title, about]]) => sections.has(kind) && h("section",
    h("h2", `${title} (${sections.get(kind).length})`), h("p.faint", about),
    [...groupBy(sections.get(kind), (issue) => issue.toolchain)].map(([toolchain, group]) => [
      h("h3", toolchain),
      h("div.issue-head", { "aria-hidden": "true" }, ["issue", "outcome", "first bad", "first fixed", "releases"].map((name) => h("span", name))),
      group.map(item),
    ]));
  const own = state.toolchain ? toolchains.get(state.toolchain) ?? [] : [...toolchains.values()].flat();
  const cases = state.q ? [...toolchains.keys()].flatMap((name) => fittingCases(name, { q: state.q, show: "" })).length : 0;
  const isNarrowed = state.q && (state.toolchain || state.env || state.open);
  const elsewhere = isNarrowed ? findIssues(state.q).found.filter((issue) => !found.includes(issue)).length : 0;
  return [
    heading("Known issues", !!chosen && ` of ${chosen.env}`),
    unknownEnvs(state.env),
    filters(
      search(state, "a word, or a pasted error"),
      toolchainFilter(state.toolchain, ["env"]),
      select("Env", "env", state.env, [["", "any"], ...envOptions(own)]),
      checkbox("With no confirmed fix", "open", state)),
    !!near && found.length > 0 && h("p.warning", "No known issue has this whole text. These share the most of it."),
    elsewhere > 0 && h("p", "The filters hide ", h("a", { href: link({ view: "issues", q: state.q }) }, count(elsewhere, "known issue")), " that this search finds."),
    cases > 0 && h("p", "This search also finds ", h("a", { href: link({ view: "cases", q: state.q }) }, count(cases, "case")), "."),
    found.length ? releaseLegend() : h("p", "No known issue fits."),
    Object.entries(ISSUE_SECTIONS).map(section),
  ];
}
