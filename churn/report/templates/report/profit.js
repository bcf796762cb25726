"use strict";
const element = (id) => document.getElementById(id);
const sums = JSON.parse(element("sums").textContent, (_, value) =>
  typeof value === "string" ? Number(value.replaceAll(" ", "")) : value);
const terms = { ...sums.terms };

const signed = (text) => text.replace("-", "−");
const whole = (amount) => signed((Math.round(amount.toFixed(6)) + 0).toLocaleString("en-US"));
const currency = element("sums").dataset.currency;
const money = (amount) => whole(amount).replace(/^−?/, (sign) => sign + currency);
const compact = (amount) => signed((amount + 0).toLocaleString("en-US",
  { notation: "compact", maximumSignificantDigits: 3 }).toLowerCase().replace("b", "bn"));

// Economics.expected_profit, summed over customers. `atRisk` is the sum of risk × value.
const profit = (contacts, leavers, atRisk) =>
  terms.save_rate * (atRisk - leavers * terms.incentive)
  - (contacts - leavers) * terms.incentive - contacts * terms.contact_cost;

// Every customer's own value moves in step with the average.
const atRisk = (leavers, sum) =>
  sums.terms.value ? sum * terms.value / sums.terms.value : leavers * terms.value;

const peakOf = (points) => points.reduce((best, point) => (point[1] > best[1] ? point : best));

function showMoney(id, amount) {
  element(id).textContent = money(amount);
  element(id).classList.toggle("loss", amount < -0.5);
}

function showDeciles() {
  const rows = sums.deciles.map(([customers, leavers, value]) =>
    [customers, leavers, atRisk(leavers, leavers * value)]);
  const total = (column) => rows.reduce((sum, row) => sum + row[column], 0);
  const perCustomer = profit(total(0), total(1), total(2)) / total(0);
  const earned = [[0, 0]], random = [[0, 0]];
  rows.forEach(([customers, leavers, lost], index) => {
    const decile = index + 1, own = profit(customers, leavers, lost);
    earned.push([decile, earned[index][1] + own]);
    random.push([decile, random[index][1] + customers * perCustomer]);
    showMoney(`profit-${decile}`, own);
    showMoney(`cumulative-${decile}`, earned[decile][1]);
    showMoney(`random-${decile}`, random[decile][1]);
  });
  const marked = sums.found_signal ? showBest(earned, random) : null;
  element("depth-curve").innerHTML =
    plot("Deciles contacted, riskiest first", earned, random, marked, "Best");
}

function showBest(earned, random) {
  const [depth, best] = peakOf(earned);
  [...element("deciles").tBodies[0].rows].forEach((row, index) =>
    row.classList.toggle("best", index + 1 === depth));
  element("depth-pays").hidden = !depth;
  element("depth-loses").hidden = depth > 0;
  element("best-depth").textContent = 10 * depth;
  showMoney("best-profit", best);
  showMoney("random-profit", random[depth][1]);
  showMoney("everyone-profit", earned[10][1]);
  return depth ? [depth, best] : null;
}

function showList() {
  const points = [[0, 0], ...sums.curve.map(([contacts, leavers, sum]) =>
    [contacts, profit(contacts, leavers, atRisk(leavers, sum))])];
  const listed = points.find(([contacts]) => contacts === sums.targets);
  const peak = peakOf(points);
  if (sums.targets) showMoney("list-profit", listed[1]);
  element("list-peak").textContent =
    !sums.found_signal ? ""
    : !peak[0] ? ", and no list that the curve shows would pay"
    : peak[1] - listed[1] < 0.5 ? ", the top of the curve"
    : `; the curve peaks at ${money(peak[1])}, with about ${whole(peak[0])} contacts`;
  // Far down the ranking, losses are so deep that they would flatten the part that matters.
  const reach = 2.5 * Math.max(peak[0], listed[0]) || points.at(-1)[0] / 5;
  const shown = points.filter((_, index) => index < 3 || points[index - 1][0] < reach);
  element("list-curve").innerHTML =
    plot("Customers contacted, in the list's order", shown, null, sums.targets ? listed : null, "The list");
}

function ticks(low, high) {
  const rough = (high - low) / 7, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

const escaped = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function plot(title, points, random, marked, name) {
  const heights = points.map((point) => point[1]), last = points.at(-1)[0];
  const margin = 0.1 * (Math.max(...heights) - Math.min(...heights)) || 1;
  const low = Math.min(...heights) - margin / 2, high = Math.max(...heights) + margin;
  const x = (value) => (49 + 275 * value / last).toFixed(1);
  const y = (value) => (160 - 146 * (value - low) / (high - low)).toFixed(1);
  const line = (kind, through) =>
    `<polyline class="${kind}" points="${through.map(([a, b]) => `${x(a)},${y(b)}`).join(" ")}"/>`;
  const text = (words, left, top, anchor = "middle", kind = "") =>
    `<text x="${left}" y="${top}" text-anchor="${anchor}" class="${kind}">${words}</text>`;
  const parts = [
    ...ticks(low, high).flatMap((tick) => [
      line(tick ? "grid" : "zero", [[0, tick], [last, tick]]),
      text(compact(tick), 45, +y(tick) + 3, "end"),
    ]),
    ...ticks(0, last).filter(Number.isInteger).map((tick) => text(compact(tick), x(tick), 172)),
    text(title, 186, 189),
    `<g transform="rotate(-90)">${text(escaped(element("sums").dataset.axis), -87, 9)}</g>`,
    line("curve", points),
  ];
  if (random) {
    const [middle, height] = random[5], side = random[10][1] < 0 ? "end" : "start";
    parts.push(line("random", random), text("At random", x(middle), +y(height) + 12, side));
  }
  if (marked) {
    const anchor = marked[0] > 0.85 * last ? "end" : "middle";
    parts.push(`<circle cx="${x(marked[0])}" cy="${y(marked[1])}" r="4"/>`,
      text(`${name}: ${escaped(money(marked[1]))}`, x(marked[0]), y(marked[1]) - 8, anchor, "point"));
  }
  return `<svg class="live" viewBox="0 0 338 194" role="img" aria-label="Profit curve">${parts.join("")}</svg>`;
}

// Each control's term, and the factor between the term and its box.
const controls = { value: ["value", 1], incentive: ["incentive", 1], "save-rate": ["save_rate", 100] };

// The figures follow from what the boxes hold now, and never from what they held before.
function show() {
  const tried = [], wrong = [];
  for (const [id, [name, scale]] of Object.entries(controls)) {
    const box = element(id), label = box.labels[0].textContent;
    // The box shows the plan's figure rounded, and typing that again means the plan's figure.
    const changed = box.validity.valid && +box.value !== +box.defaultValue;
    terms[name] = changed ? box.value / scale : sums.terms[name];
    element(`${id}-slider`).value = changed ? box.value : box.defaultValue;
    box.setAttribute("aria-invalid", !box.validity.valid);
    if (changed) tried.push(`${label}: ${+box.value}, not ${box.defaultValue}.`);
    if (!box.validity.valid) {
      wrong.push(`${label}: type a number from 0 ${box.max > 100 ? "up" : "to 100"}. ` +
        `Until then the figures use the plan's ${box.defaultValue}.`);
    }
  }
  element("tried").textContent = tried.join(" ");
  element("wrong").textContent = wrong.join(" ");
  element("what-if").hidden = !tried.length;
  element("as-planned").hidden = tried.length + wrong.length > 0;
  element("reset").hidden = !element("as-planned").hidden;
  element("profit").classList.toggle("what-if", tried.length > 0);
  showDeciles();
  if (sums.curve.length) showList();
}

function connect(id, most) {
  const box = element(id), slider = element(`${id}-slider`);
  slider.max = most;
  slider.step = 10 ** Math.floor(Math.log10(most / 100));
  slider.addEventListener("input", () => { box.value = slider.value; show(); });
  box.addEventListener("input", show);
  element("reset").addEventListener("click", () => { box.value = box.defaultValue; show(); });
}

const roomFor = (amount) => Number((4 * amount).toPrecision(1));
connect("value", roomFor(terms.value || 100));
connect("incentive", roomFor(terms.incentive || terms.value / 10 || 10));
connect("save-rate", 100);
show();
window.addEventListener("pageshow", show); // After Back, a browser may refill the boxes.

// In a sandboxed frame, following a link within the page would unload it.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  const section = element(link.getAttribute("href").slice(1));
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
});
