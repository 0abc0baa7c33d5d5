// One case: its outcome on every version, and all that is known of one of them.

const CODE_FACTS = {
  registers: "registers",
  local: "local bytes",
  spills: "spills",
  shared: "static shared",
  dynamic_shared: "dynamic shared",
  async_copies: "cp.async",
  bulk_loads: "bulk loads",
  bulk_stores: "bulk stores",
  mma: "mma",
  wide_mma: "wgmma, tcgen05",
  atomics: "atomics",
};

const CODE_NAMES = [...Object.values(CODE_FACTS), "global loads", "not read"];

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

/** A record has the command only for failures. That of any other case begins the same way. */
function rerunCommand(id, { column, detail, run }) {
  if (detail.command) return detail.command;
  const siblings = column.detail.filter((_, at) => runs[column.source[at]] === run);
  const recorded = detail.prefix ?? siblings.map((at) => data.details[at].prefix).find(Boolean);
  const isBuiltIn = run.toolchain && (data.builtIn.includes(suiteOf(id)) || id === ROOT);
  const words = [
    isBuiltIn ? `kernelgate run ${quoted(run.env)} --` : "pytest --kernelgate rerun.jsonl",
    run.target && run.target !== run.arch && `--kernelgate-arch=${quoted(run.target)}`,
    run.seed && `--kernelgate-seed=${run.seed}`,
    run.sanitizer && `--kernelgate-sanitize-tool=${quoted(run.sanitizer)}`,
  ];
  const start = recorded ?? `${words.filter(Boolean).join(" ")} `;
  return (start + (id === ROOT ? "" : quoted(ids[id]))).replace(/( --)? $/, "");
}

function command(text) {
  const box = h("pre.command", { tabindex: 0 }, text);
  const onclick = async (event) => {
    getSelection().selectAllChildren(box);
    await navigator.clipboard.writeText(text);
    event.target.textContent = "Copied";
  };
  return [box, !!navigator.clipboard && h("button", { type: "button", onclick }, "Copy")];
}

function errorMap({ name = "", shape, axes = [], step = [], rows = [] }) {
  const lines = rows.slice(0, 64).map((row) => [...row].slice(0, 64));
  const width = Math.max(1, ...lines.map((line) => line.length));
  const span = (n, at) => `${at * step[n]} to ${Math.min((at + 1) * step[n], shape[axes[n]]) - 1} of axis ${axes[n]}`;
  const square = (mark, y, x) => {
    const place = [y, x].slice(2 - axes.length).map((at, n) => span(n, at)).join(", ");
    const share = mark === "." ? "none" : mark === "#" ? "all" : mark === "9" ? "over 80%" : `up to ${mark}0%`;
    const kind = mark === "." ? "i" : mark === "#" || mark > "5" ? "i.most" : "i.some";
    return h(kind, { title: `${place}: ${share} wrong` }, mark === "." ? "" : mark === "#" ? "✗" : mark);
  };
  const all = lines.flat();
  const summary = `Errors in ${all.filter((mark) => mark !== ".").length} of ${count(all.length, "square")}`;
  const directions = ["down", "across"].slice(2 - axes.length);
  const layout = axes.map((axis, n) => `axis ${axis} runs ${directions[n]}${step[n] > 1 ? ` in steps of ${step[n]}` : ""}`).join(", and ");
  return h(
    "figure",
    h("div.map", { role: "img", "aria-label": summary, style: `grid-template-columns: repeat(${width}, minmax(0, 1.3rem))` },
      lines.map((line, y) => line.map((mark, x) => square(mark, y, x)))),
    h("figcaption", summary, " of ", h("code", name), shape.length > 0 && ` (${shape.join(" × ")})`, layout && `: ${layout}`, ".",
      h("small", "✗ is all wrong, and a digit the tenths that are.", shape.length > axes.length && " A square covers all of the other axes.")),
  );
}

const percent = (share) => `${figure(100 * share)}%`;
const meter = (share) => [
  h(share > 1 ? "span.track.meter.over" : "span.track.meter", h("span.bar", { style: `width: ${Math.min(100, 100 * share)}%` })),
  h("p", share > 1 ? `The largest error is ${figure(share)} times its bound.` : `The largest error uses ${percent(share)} of its bound.`),
];

/** `rows` are pairs of a result and its cells. Columns that no row has a value for are left out. */
function byVersion(title, names, rows, chosen) {
  const kept = names.map((_, at) => rows.some(([, cells]) => cells[at] && cells[at] !== "0"));
  const only = (cells) => cells.filter((_, at) => kept[at]);
  return kept.includes(true) && [
    h("h2", title),
    scrolling(title, h("table.list",
      h("thead", h("tr", h("th", { scope: "col" }, "version"), only(names).map((name) => h("th.number", { scope: "col" }, name)))),
      h("tbody", rows.map(([{ column }, cells]) =>
        h(column === chosen ? "tr.chosen" : "tr",
          h("th", { scope: "row" }, column.label, " ", h("small", column.setting)),
          only(cells).map((cell) => h("td.number", cell ?? ""))))))),
  ];
}

function codeCells(place) {
  const kernel = Object.fromEntries(data.facts.map((name, at) => [name, data.kernels[place][at]]));
  const counts = Object.keys(CODE_FACTS).map((name) => kernel[name]);
  const loads = kernel.loads.map(([width, n]) => `${n} × ${width} B`).join(", ");
  if (kernel.unread) return [kernel.name, ...counts.map(() => ""), "", kernel.unread];
  return [kernel.name, ...counts.map((n) => (n === null ? "" : number(n))), loads, ""];
}

function measures(results, chosen) {
  const checked = results.map((result) => {
    const [bound, seconds] = [result.column.bound[result.at], result.column.compile[result.at]];
    return [result, [chip(result), bound !== null && percent(bound), seconds > 0 && `${seconds} s`]];
  });
  const timed = results.flatMap((result) => (result.detail.timing ?? []).map((each) => [result,
    [each.name, each.gpu ?? result.run.gpu, `${figure(each.median)} µs`, `${figure(each.spread)} µs`, number(each.samples), each.host && "included"]]));
  const built = results.flatMap((result) => result.column.code[result.at].map((at) => [result, codeCells(at)]));
  return [
    checked.some(([, cells]) => cells[1] || cells[2]) && byVersion("Across versions", ["outcome", "share of the bound", "compiling"], checked, chosen),
    byVersion("Speed", ["launch", "GPU", "median", "interquartile range", "samples", "host's time"], timed, chosen),
    byVersion("Generated code", ["kernel", ...CODE_NAMES], built, chosen),
  ];
}

function resultView(id, result) {
  const { column, detail, run, issue } = result;
  const bound = column.bound[result.at];
  const earlier = runs.filter((each) => each.env === run.env && each.setting === run.setting)
    .flatMap((each) => each.shifts.filter(([shifted]) => shifted === id).map((shift) => [each, shift]));
  const part = (title, content) => !!content && [h("h3", title), content];
  return [
    h("h2", titleOf(column), " ", chip(result)),
    detail.mutant && h("p.warning", `A planted fault, which must give ${detail.mutant.expects}: ${detail.catch}. It says nothing of the toolchain.`),
    !!detail.provoked && h("p.warning", "Provoked on purpose: ", prose(detail.provoked)),
    result.older && h("p.faint", "† This result is from an older version of the suite."),
    h("div.halves",
      h("div",
        part("Message", detail.message && h("pre.message", { tabindex: 0 }, detail.message)),
        part("Where the errors lie", detail.error_map && result.outcome !== "passed" && errorMap(detail.error_map)),
        part("Share of the error bound", bound !== null && meter(bound)),
        part("Sanitizer findings", detail.findings && h("ul", detail.findings.map((each) =>
          h("li", `${each.tool}: ${each.kind}`, each.kernel && [" in ", h("code", each.kernel)], each.place && [" at ", h("code", each.place)], each.count > 1 && ` (${number(each.count)} times)`)))),
        part("Run it again", command(rerunCommand(id, result)))),
      h("div",
        part(issue?.provoked ? "Provoked fault" : "Known issue", issue && h("div.card", h("h3", prose(issue.title)), issueBody(issue))),
        part("Known issue", !issue && kindOf(result) === "failed" && h("p", "None explains this failure.")),
        part("This result", facts({
          Target: detail.target,
          Phase: detail.phase,
          Ended: detail.signal ?? (detail.exit_code !== undefined && `with exit code ${detail.exit_code}`),
          Scope: detail.scope && "The module or the env could not be collected.",
          Recorded: h("a", { href: link({ view: "history", env: column.key }) }, moment(run)),
          Earlier: earlier.length > 0 && earlier.map(([each, [, before, after, , said]]) =>
            h("div", `${data.outcomes[before].label} until ${moment(each)}, then ${data.outcomes[after].label}`, said && h("div.said", said))),
        })))),
  ];
}

function caseView(state) {
  const id = ids.indexOf(state.id);
  const having = id < 0 ? [] : columns.filter((column) => column.index.has(id));
  const names = unique([columnOf(state.env), ...having].filter(Boolean).map((column) => column.toolchain));
  if (!having.length) return [heading("No such case"), h("p", "No column of this report has ", h("code", state.id ?? ""), ".")];
  const own = names.flatMap((name) => toolchains.get(name));
  const results = own.map((column) => resultOf(column, id)).filter(Boolean);
  const telling = results.filter((each) => isOwn(id, each));
  const failing = telling.findLast((result) => data.outcomes[result.outcome].kind === "failed");
  const chosen = columnOf(state.env) ?? (failing ?? telling.findLast((each) => each.run.arch) ?? telling.at(-1)).column;
  const result = resultOf(chosen, id);
  const [test, parameters] = split(id);
  return [
    h("p", h("a", { href: link({ view: "cases", toolchain: chosen.toolchain, env: chosen.key, suite: suiteOf(id) }) }, `← ${suiteOf(id)} on ${chosen.env}`)),
    heading(h("code", test, h("small", parameters))),
    unknownEnvs(state.env),
    h("div.across", [...groupBy(own, (column) => `${column.toolchain}, ${column.setting}`)].map(([title, band]) =>
      h("div", h("small", title), h("ul", band.map((column) =>
        h("li", h("a", { href: caseLink(id, column), "aria-current": column === chosen && "true" }, column.label, " ", chip(resultOf(column, id))))))))),
    result ? resultView(id, result) : [h("h2", titleOf(chosen)), h("p", "No record of this env has the case.")],
    measures(telling, chosen),
  ];
}
