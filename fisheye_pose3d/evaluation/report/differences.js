// What differs between two runs: how they were made, and which figures moved.

function settingDifferences([ours, theirs]) {
  const keys = [...new Set([ours, theirs].flatMap((run) => Object.keys(run.facts)))];
  return keys.filter((key) => ours.facts[key] !== theirs.facts[key]).map((key) => [key, ...[ours, theirs].map((run) => `${run.facts[key] ?? "–"}`)]);
}

// Only figures whose 95% intervals don't overlap: the others may have moved by chance.
function figureDifferences([ours, theirs]) {
  return Object.entries(ours.metrics.intervals).flatMap(([group, figures]) => Object.entries(figures).flatMap(([name, [low, high]]) => {
    const other = theirs.metrics.intervals[group]?.[name];
    return other && (high < other[0] || low > other[1]) ? [[group, name]] : [];
  }));
}
