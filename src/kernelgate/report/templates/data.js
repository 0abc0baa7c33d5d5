// Unpacks what payload.py wrote.

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

const data = await unpack(document.getElementById("data").dataset.packed);
const { columns, ids, runs } = data;
const ROOT = ids.indexOf(".");
const issues = new Map(data.issues.map((issue) => [issue.id, issue]));
const toolchains = new Map(data.toolchains.map(([name, own]) => [name, own.map((at) => columns[at])]));
const suiteOf = (id) => data.texts[data.suites[id]];
const columnOf = (key) => columns.find((column) => column.key === key);
const titleOf = (column) => [column.toolchain !== "other" && column.toolchain, `${column.label}, ${column.setting}`].filter(Boolean).join(" ");

/** From the steps between places to a map of each place to its own index. */
function indexed(steps) {
  let place = 0;
  return new Map(steps.map((step, at) => [(place += step), at]));
}

columns.forEach((column, at) => {
  column.at = at;
  column.index = indexed(column.cases);
  column.scopes = [...column.index].filter(([, own]) => data.details[column.detail[own]].scope);
});

/** A case's own result in a column, or else that of the module that kept it from being collected. */
function resultOf(column, id) {
  const isAround = ([scope]) =>
    scope === ROOT || ["::", "/"].some((next) => ids[id].startsWith(ids[scope] + next));
  const at = column.index.get(id) ?? column.scopes.findLast(isAround)?.[1];
  if (at === undefined) return undefined;
  const detail = data.details[column.detail[at]];
  const run = runs[column.source[at]];
  const older = run.older.includes(suiteOf(id));
  return { at, column, detail, run, older, outcome: detail.outcome, issue: issues.get(detail.issue) };
}

/** An env that does not work at all says nothing of any one case. */
const isOwn = (id, result) => result.column.index.has(id) || !result.column.index.has(ROOT);

const FAILING = ["failed", "severe", "loud"];

function kindOf(result) {
  const { kind, known } = data.outcomes[result.outcome];
  if (kind !== "failed") return kind;
  if (result.detail?.mutant) return "provoked";
  if (!result.issue) return "failed";
  return result.issue.provoked || result.detail.provoked ? "provoked" : known;
}

/** `short` leaves to the mark what the mark can say. */
function chip(result, short = false) {
  if (!result) return h("span.chip.untested", short ? ["–", h("span.unseen", "not tested")] : "not tested");
  const kind = result.detail?.catch === "not caught" ? "failed" : kindOf(result);
  const { label } = data.outcomes[result.outcome];
  const words = short && data.outcomes[result.outcome].kind !== "failed" && kind !== "unfinished" ? h("span.unseen", label) : label;
  const mark = h("i", { "aria-hidden": "true" }, data.marks[kind]);
  const title = [label, result.issue?.title, result.older && "from an older version of the suite"];
  return h(`span.chip.${kind}`, { title: title.filter(Boolean).join("; ") }, mark, " ", words, !!result.older && "†");
}

const caseLink = (id, column) => link({ view: "case", id: ids[id], env: column?.key });
const nameOf = (id) => (id === ROOT ? "(the env itself)" : ids[id]);

/** An id as its test function and its parameters. */
function split(id) {
  const at = ids[id].indexOf("[");
  return at < 0 ? [nameOf(id), ""] : [ids[id].slice(0, at), ids[id].slice(at)];
}

/** A row for a case, after a row for its test function where that is a new one. */
function caseRows(id, before, column, cells) {
  const [test, parameters] = split(id);
  const name = h("th.name", { scope: "row" }, h("a", { href: caseLink(id, column) }, h("code", parameters || test)));
  const starts = !!parameters && (before === undefined || split(before)[0] !== test);
  const group = starts && h("tr.group", h("th", { colspan: cells.length + 1 }, h("code", test)));
  return [group, h(parameters ? "tr.member" : "tr", name, cells)];
}

const searchable = (id, results) => () => [
  ids[id],
  ...results.flatMap((result) => (result ? [result.outcome, result.detail.message, result.issue?.id] : [])),
];

const toolchainFilter = (value, any, resets) =>
  select("Toolchain", "toolchain", value, [...(any ? [["", "all"]] : []), ...[...toolchains.keys()].map((name) => [name, name])], resets);

const envOptions = (own) => own.map((column) => [column.key, titleOf(column)]);

/** Says so where a link names an env that this report does not have. */
const unknownEnvs = (...keys) =>
  keys.map((key) => !!key && !columnOf(key) && h("p.warning", `This report has no env ${key}.`));
