// Round values for the plot's axes.

const HOUR = 3600;
const DAY = 24 * HOUR;
const hours = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** The first and the last tick enclose the ranks. */
export function rankTicks(best, worst) {
  const rough = Math.max((worst - best) / 4, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = new Set();
  for (let rank = Math.floor(best / step) * step; rank < worst + step || ticks.size < 3; rank += step) {
    ticks.add(Math.max(rank, 1));
  }
  return [...ticks];
}

/** Up to `most` pairs of epoch seconds and label, on round hours of the viewer's zone. */
export function timeTicks(start, end, most) {
  if (end - start < 2 * HOUR) return [...new Set([start, end])].map((time) => [time, hours.format(time * 1000)]);
  const rough = (end - start) / most / HOUR;
  const step = [1, 2, 3, 6, 12].find((each) => each > rough) ?? 24 * Math.ceil(rough / 24);
  const ticks = [];
  const date = new Date(start * 1000);
  const [year, month, day] = [date.getFullYear(), date.getMonth(), date.getDate()];
  for (let hour = 0; hour * HOUR <= end - start + 2 * DAY; hour += step) {
    const tick = new Date(year, month, day, hour);
    const time = tick / 1000;
    if (time >= start && time <= end) ticks.push([time, (hour % 24 ? hours : days).format(tick)]);
  }
  return ticks;
}
