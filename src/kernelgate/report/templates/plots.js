// Bar charts with one bar a version. Each is a table, so that a screen reader can read the figures.

function plot({ toolchain, subject, note, machine, points }, unit) {
  const longest = Math.max(...points.map(({ value, spread = 0 }) => value + spread / 2)) || 1;
  const share = (value) => `${(100 * value) / longest}%`;
  const id = ids.indexOf(subject);
  const isCase = unit === "µs";
  const title = isCase ? `${suiteOf(id)}: ${note}` : subject;
  const source = isCase && h("a", { href: caseLink(id, columns[points.at(-1).column]) }, h("code", subject.replace(/^.*?::/, "")));
  return h("figure",
    h("figcaption", h("b", title), h("small", `${toolchain} · ${machine}`, !isCase && ` · ${note}`), source && h("small", source)),
    h("table", points.map(({ column, value, spread, cached }, at) => {
      const growth = isCase && at ? Math.round(100 * (value / points[0].value - 1)) : null;
      return h("tr",
        h("th", { scope: "row" }, columns[column].label, isCase && resultOf(columns[column], id).older && "†"),
        h("td", cached ? h("small", "probably from a cache") : h("span.track",
          h("span.bar", { style: `width: ${share(value)}` }),
          spread > 0 && h("span.whisker", { style: `left: ${share(Math.max(0, value - spread / 2))}; width: ${share(spread)}` }))),
        h("td.number", `${rounded(value)} ${unit}`),
        h("td.number.faint", growth !== null && `${growth > 0 ? "+" : ""}${growth}%`));
    })));
}

function speedView(state) {
  const matches = matcher(state.q);
  const part = (title, plots, unit, about, none) => {
    const matching = plots.filter((each) =>
      (!state.toolchain || each.toolchain === state.toolchain) && matches(() => [each.subject, each.note, each.machine]));
    matching.sort((a, b) => (b.points.length > 1) - (a.points.length > 1));
    const grid = h("div.plots");
    const more = paged(grid, matching, (each) => plot(each, unit), 24);
    return [h("h2", title), h("p.faint", matching.length ? about : plots.length ? "Nothing fits these filters." : none), grid, more];
  };
  return [
    heading("Speed across versions"),
    filters(search(state, "kernel, suite or GPU"), toolchainFilter(state.toolchain, true)),
    part("Kernel speed", data.speeds, "µs",
      "The median time of one launch; shorter is better. The whisker is as wide as the interquartile range, and percentages are against the first bar. Each GPU model has its own plot.",
      "No record has a timed case."),
    part("Compile time", data.compiles, "s",
      "Seconds in the compile phase, summed over the cases that every version in the plot built. A warm cache or a busy machine changes them, and a record does not say which it had.",
      "No record has a compile time."),
  ];
}
