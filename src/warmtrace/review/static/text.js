// Text formatting.

export const capitalize = (text) => text[0].toUpperCase() + text.slice(1);
export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatClock = (unixS) => new Date(1000 * unixS).toLocaleTimeString("en-GB");
export const formatDate = (unixS) =>
  new Date(1000 * unixS).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const formatArea = (areaM2) => `${(areaM2 / 1e4).toFixed(2)} ha`;
export const getBaseName = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;

// Truncated, so that a score is never rounded up into the next tier.
export const formatScore = (score) => (Math.floor(100 * score + 1e-6) / 100).toFixed(2);

export function formatDuration(seconds) {
  const total = Math.round(seconds);
  return `${Math.floor(total / 60)}:${String(total % 60).padStart(2, "0")}`;
}
