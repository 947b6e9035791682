// Two methods on every dataset: their paired differences, and their curves.

const SIGNIFICANCE = 0.05;
const menus = [...document.querySelectorAll("#controls select")];

// A measure's pairs of the two methods, with A first. Where some had like bits and labels, only those.
function pairsOf(measure, a, b) {
  const pairs = rowsOf(measure.pairs).flatMap((pair) => {
    const [first, second] = [measure.units[pair.first], measure.units[pair.second]];
    const [means, difference] = [[pair.first_mean, pair.second_mean ?? null], pair.difference ?? null];
    const shared = {
      measure,
      seeds: pair.seeds,
      interval: pair.difference_ci ?? null,
      p: pair.p ?? null,
      isLike: first.budget === second.budget,
    };
    if (first.algorithm === a && second.algorithm === b) {
      return { ...shared, a: first, b: second, means, difference };
    }
    if (first.algorithm === b && second.algorithm === a) {
      return { ...shared, a: second, b: first, means: means.toReversed(), difference: difference && -difference };
    }
    return [];
  });
  return pairs.some((pair) => pair.isLike) ? pairs.filter((pair) => pair.isLike) : pairs;
}

// 1 if A is better, -1 if B is.
function lead(pair) {
  if (pair.means.includes(null)) return pair.means[0] === null ? -1 : 1;
  return Math.sign(pair.difference) * (pair.measure.better === "higher" ? 1 : -1);
}

function pairRow(pair) {
  const shown = (value) => number(value, pair.measure.better === "higher" ? 3 : undefined);
  const side = (unit, mean, isBetter) =>
    cell(
      "",
      element("span", { className: isBetter ? "best" : "" }, mean === null ? "never" : shown(mean)),
      element("small", {}, unit.name),
    );
  const unlike = pair.isLike ? [] : ["unlike bits or extra labels"];
  if (pair.a.labels !== pair.b.labels) unlike.push(`A uses ${pair.a.labels}, and B ${pair.b.labels}`);
  return element(
    "tr",
    {},
    element(
      "th",
      { scope: "row" },
      element("a", { href: pair.link }, pair.measure.dataset),
      element("small", {}, pair.measure.measure),
    ),
    side(pair.a, pair.means[0], lead(pair) > 0),
    side(pair.b, pair.means[1], lead(pair) < 0),
    cell("", (pair.difference > 0 ? "+" : "") + shown(pair.difference)),
    cell(
      "",
      pair.interval === null
        ? "–"
        : `${shown(pair.difference - pair.interval)} to ${shown(pair.difference + pair.interval)}`,
    ),
    cell("", pair.p !== null && pair.p < 0.001 ? "<0.001" : number(pair.p, 3)),
    cell("", pair.seeds),
    cell("words muted", unlike.join("; ")),
  );
}

function verdict(pairs, a, b) {
  if (!pairs.length) return `${a} and ${b} have no figure of one dataset on the same seed.`;
  const tested = pairs.filter((pair) => pair.p !== null);
  const [ahead, behind] = [1, -1].map((sign) => pairs.filter((pair) => lead(pair) === sign).length);
  const significant = `Of the ${tested.length} that can be tested, ${tested.filter((pair) => pair.p < SIGNIFICANCE).length} have p < ${SIGNIFICANCE}.`;
  return `${a} is ahead in ${ahead} of ${pairs.length} comparisons, and ${b} in ${behind}. ${tested.length ? significant : "None can be tested: each has one seed, or fixed queries without their scores."}`;
}

function fillPairs(a, b) {
  const link = (pair) =>
    `${pair.measure.link}?${new URLSearchParams([
      ["show", a],
      ["show", b],
    ])}`;
  const pairs = PAGE.measures
    .flatMap((measure) => pairsOf(measure, a, b))
    .map((pair) => ({ ...pair, link: link(pair) }));
  const titles = ["Dataset", "A", "B", "A − B", "95% interval", "p", "Seeds", "Note"];
  const headings = titles.map((title) => heading(title === "Note" ? "words" : "", title));
  document.querySelector("#pairs thead").replaceChildren(element("tr", {}, ...headings));
  document.querySelector("#pairs tbody").replaceChildren(...pairs.map(pairRow));
  document.getElementById("verdict").textContent = verdict(pairs, a, b);
  const exported = pairs.map(({ measure, means, difference, interval, p, seeds, ...sides }) => ({
    ...{
      dataset: measure.dataset,
      measure: measure.measure,
      a: sides.a.name,
      b: sides.b.name,
      a_mean: means[0],
      b_mean: means[1],
    },
    ...{ difference, difference_ci: interval, p, seeds },
  }));
  document.querySelector("#controls .download").onclick = () => saveCsv(exported, "compare", a, b);
}

// Of seeds that are named as in `0-9` or `0,2`.
function seedCount(name) {
  const [first, last] = name.split("-");
  return last ? last - first + 1 : name.split(",").length;
}

// Of a figure's panels that have both methods, the one with the most seeds.
function panelOfBoth(figure, a, b) {
  const has = (panel, algorithm) => seriesOf(figure, panel).some((name) => SERIES.get(name).algorithm === algorithm);
  const panels = figure.panels.filter((panel) => has(panel, a) && has(panel, b));
  return panels.toSorted((first, second) => seedCount(second.choice.seeds) - seedCount(first.choice.seeds))[0];
}

async function renderComparison() {
  const names = [...menus[0].options].map((option) => option.value);
  const given = (side) => (names.includes(asked().get(side)) ? asked().get(side) : null);
  const others = (name) => [...PAGE.leaders, ...names].filter((other) => other !== name);
  const a = given("a") ?? others(given("b"))[0] ?? names[0];
  const b = given("b") ?? others(a)[0] ?? a;
  [menus[0].value, menus[1].value] = [a, b];
  fillPairs(a, b);

  const panels = PAGE.figures.map((figure) => ({ figure, panel: panelOfBoth(figure, a, b) }));
  for (const { figure, panel } of panels) document.getElementById(figure.name).hidden = !panel;
  for (const { figure, panel } of panels.filter((own) => own.panel)) {
    const [ofA, ofB] = [a, b].map((side) =>
      seriesOf(figure, panel).filter((name) => SERIES.get(name).algorithm === side),
    );
    const labelled = [...new Set([ofA[0], ofB[0], ...ofA, ...ofB])];
    await drawFigure(
      figure,
      { ...panel, caption: `${panel.title}.` },
      { labelled, usual: labelled, rest: false, yours: panel.yours },
    );
  }
}

for (const menu of menus)
  menu.addEventListener("change", () => select({ ...withoutZooms(), a: menus[0].value, b: menus[1].value }));
keepRendered(renderComparison);
