// Browsers throttle a hidden tab's timers to once a minute, but not a worker's.

onmessage = ({ data: intervalMs }) => setInterval(() => postMessage(null), intervalMs);
