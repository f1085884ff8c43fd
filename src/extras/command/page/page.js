// Draws the summary. Text enters the page only as text nodes, never as markup.
'use strict';
const summary = JSON.parse(document.getElementById('summary').textContent);
const start = summary.first_event_ns;
const duration = Math.max(summary.duration_ns - start, 1);
const COLOURS = ['#3f7fd1', '#ee8a2e', '#3aa675', '#d6554f', '#9270c9', '#d9b62c', '#45b3c4', '#a5836f'];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat());
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; ++unit) value /= step;
  return `${Number(value.toFixed(value < 10 ? 2 : 1))} ${units[unit]}`;
}
const size = bytes => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
const time = ns => ns ? scaled(ns, 1000, ['ns', 'µs', 'ms', 's']) : '0';
const count = number => number.toLocaleString('en');
const total = numbers => numbers.reduce((sum, number) => sum + number, 0);
const swatch = colour => html('span', {class: 'swatch', style: `background:${colour}`});
const faint = text => html('p', {class: 'faint'}, text);

function table(heads, rows) {
  const row = (tag, cells) => html('tr', {}, cells.map(cell => html(tag, {}, cell)));
  return html('div', {class: 'scroll'},
              html('table', {}, row('th', heads), rows.map(cells => row('td', cells))));
}

// Round values in the `span` from `first`, at most about `wanted` of them.
function ticks(first, span, wanted, base) {
  const power = base ** Math.floor(Math.log(Math.max(span / wanted, 1)) / Math.log(base));
  const step = power * (base === 2 ? [1, 2] : [1, 2, 5, 10]).find(m => m * power * wanted >= span);
  const least = Math.ceil(first / step);
  return Array.from({length: Math.floor((first + span) / step) - least + 1},
                    (_, i) => (least + i) * step);
}

// A restless band at the bottom would shake all those above it.
function steadiestFirst(bands) {
  const motion = ({bytes}) => total(bytes.slice(1).map((now, i) => Math.abs(now - bytes[i])));
  return bands.map((band, i) => [band, COLOURS[i]]).sort(([a], [b]) => motion(a) - motion(b));
}

// The series that only some programs have: the name of its peak, its name, and its words.
const LINES = [['peak_evicted_bytes', 'evicted', 'regions off the device'],
               ['peak_graph_bytes', 'in_graphs', 'freed, held by graphs']];
const linesOf = pool => LINES.filter(([peak]) => pool[peak] > 0);

function readout(pool, slice) {
  const {reserved, live} = pool.timeline;
  const rows = steadiestFirst(live).map(([band, colour]) => [[swatch(colour), band.label], band.bytes[slice]])
                   .filter(([, bytes]) => bytes > 0).reverse();
  rows.push(['live', total(live.map(band => band.bytes[slice]))], ['reserved', reserved[slice]],
            ...linesOf(pool).map(([, series, words]) => [words, pool.timeline[series][slice]]));
  return table([`at ${time(start + duration * slice / reserved.length)}`, ''],
               rows.map(([name, bytes]) => [name, size(bytes)]));
}

function drawChart(box, pool) {
  const {reserved, live} = pool.timeline;
  const [left, right, top, bottom] = [68, box.clientWidth - 16, 20, box.clientHeight - 26];
  const most = Math.max(pool.peak_reserved_bytes, pool.peak_live_bytes, pool.peak_evicted_bytes, 1);
  const x = share => left + share * (right - left);
  const y = bytes => bottom - bytes / most * (bottom - top);
  const area = values => `M${left},${bottom}` +
      values.map((bytes, i) => `V${y(bytes).toFixed(1)}H${x((i + 1) / values.length).toFixed(1)}`)
            .join('') + `V${bottom}Z`;
  const upright = at => svg('line', {class: 'mark', x1: at, x2: at, y1: top - 4, y2: bottom});

  let stacked = reserved.map(() => 0);
  const bands = steadiestFirst(live).map(([band, colour]) => {
    stacked = stacked.map((bytes, slice) => bytes + band.bytes[slice]);
    return svg('path', {d: area(stacked), fill: colour});
  });
  const peak = x(Math.max(pool.peak_ns - start, 0) / duration);
  const picture = svg('svg', {role: 'img', 'aria-label': `Live and reserved bytes of ${pool.name}`},
      ticks(0, most, 6, 2).flatMap(bytes => [
        svg('line', {class: 'grid', x1: left, x2: right, y1: y(bytes), y2: y(bytes)}),
        svg('text', {x: left - 8, y: y(bytes) + 4, 'text-anchor': 'end'}, size(bytes))]),
      ticks(start, duration, Math.max((right - left) / 100, 2), 10).map(
          ns => svg('text', {x: x((ns - start) / duration), y: bottom + 18,
                             'text-anchor': 'middle'}, time(ns))),
      svg('path', {class: 'reserved', d: area(reserved)}), bands.reverse(),
      linesOf(pool).map(([, series]) => svg('path', {class: series, d: area(pool.timeline[series])})),
      upright(peak),
      svg('text', {x: peak, y: top - 8, 'text-anchor': 'middle'}, 'peak'));

  const cursor = svg('g', {});
  const tip = html('div', {class: 'tip', hidden: ''});
  picture.append(cursor);
  box.onpointerleave = () => {
    tip.hidden = true;
    cursor.replaceChildren();
  };
  box.onpointermove = event => {
    const at = event.clientX - box.getBoundingClientRect().left;
    if (at < left || at >= right) return box.onpointerleave();
    cursor.replaceChildren(upright(at));
    tip.replaceChildren(readout(pool, Math.floor((at - left) / (right - left) * reserved.length)));
    tip.hidden = false;
    tip.style.left = `${Math.max(at > x(0.5) ? at - tip.offsetWidth - 12 : at + 12, 0)}px`;
  };
  box.replaceChildren(picture, tip);
}

function holders(title, rows, pool) {
  const whole = total(rows.map(row => row.bytes));
  const colour = label => COLOURS[pool.timeline.live.findIndex(band => band.label === label)];
  return html('div', {}, html('h3', {}, title), rows.length === 0 ? faint('Nothing.') :
      table(['Label', 'Size', 'Share', 'Blocks'], rows.map(row => [
        [swatch(colour(row.label) ?? COLOURS.at(-1)), row.label], size(row.bytes),
        `${(100 * row.bytes / (whole || 1)).toFixed(1)}%`, count(row.blocks)])));
}

const charts = [];

function poolSection(pool) {
  const box = html('div', {class: 'chart'});
  charts.push(() => drawChart(box, pool));
  const atEnd = summary.complete ? 'never freed' : 'live where the trace ends';
  const figures = [[size(pool.peak_live_bytes), 'peak live'],
                   [size(pool.peak_reserved_bytes), 'peak reserved'],
                   ...linesOf(pool).map(([peak, , words]) => [size(pool[peak]), `peak ${words}`]),
                   [count(pool.allocations), 'allocations'],
                   [size(total(pool.at_end.map(row => row.bytes))), atEnd]];
  return html('section', {}, html('h2', {}, pool.name),
      html('div', {class: 'figures'},
           figures.map(([value, name]) => html('div', {}, html('b', {}, value), name))),
      box,
      html('div', {class: 'legend'},
           pool.timeline.live.map((band, i) => html('span', {}, swatch(COLOURS[i]), band.label)),
           html('span', {}, swatch('var(--cached);outline:1px solid var(--faint)'), 'reserved'),
           linesOf(pool).map(([, series, words]) =>
             html('span', {}, html('span', {class: `swatch ${series}`}), words))),
      html('div', {class: 'columns'},
           holders(`Held at the peak, at ${time(pool.peak_ns)}`, pool.at_peak, pool),
           holders(summary.complete ? 'Leaks: never freed' : 'Live where the trace ends',
                   pool.at_end, pool)));
}

const sectionIfAny = (title, items, draw) =>
    items.length ? [html('section', {}, html('h2', {}, title), draw(items))] : [];

document.title = `gpumem: ${summary.program}`;
document.querySelector('main').replaceChildren(
    html('h1', {}, `GPU memory of ${summary.program}`),
    faint(`${summary.trace} · process ${summary.pid} · ` +
          `${new Date(summary.started_unix_s * 1000).toLocaleString()} · ` +
          `${count(summary.events)} events in ${time(summary.duration_ns)}`),
    ...summary.notes.map(note => html('p', {class: 'note'}, note)),
    ...sectionIfAny('Findings of debug mode', summary.findings,
                    items => items.map(item => html('p', {class: 'note'}, item))),
    ...sectionIfAny('Advice', summary.advice,
                    items => items.map(item => html('p', {class: 'advice'}, item))),
    ...summary.pools.map(poolSection),
    ...sectionIfAny('Regions', summary.regions, groups =>
      table(['Label', 'Regions', 'Acquires', 'Evictions', 'Copied out', 'Returns', 'Copied back'],
            groups.map(group => [group.label, count(group.created), count(group.acquires),
              ...[group.evictions, group.returns].flatMap(
                  moves => [count(moves.count), size(moves.copied_bytes)])]))),
    ...sectionIfAny('Copies', summary.copies, groups => [
      table(['Direction', 'Size of each', 'Calls', 'Moved', 'Rate'], groups.map(group => [
        group.direction, group.size, count(group.calls), size(group.bytes),
        group.gb_per_s === null ? '–' : `${Number(group.gb_per_s.toPrecision(3))} GB/s`])),
      faint('Rates come from the calls that wait, and include earlier work on their streams.')]),
    ...sectionIfAny('Waits', summary.waits, groups =>
      table(['For', 'Calls', 'Time'],
            groups.map(group => [group.for, count(group.calls), time(group.ns)]))));

window.onresize = () => charts.forEach(draw => draw());
window.onresize();
