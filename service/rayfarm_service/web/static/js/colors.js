// Each worker's colour, the same on every page and in every browser.

const HUES = [195, 38, 325, 135, 265, 8, 62, 168, 222, 295];

/** Takes the names of all the farm's workers, and returns a function from name to colour. */
export function workerColors(names) {
  const sorted = [...names].sort();
  return (name) => {
    const index = sorted.includes(name) ? sorted.indexOf(name) : sorted.push(name) - 1;
    const round = Math.floor(index / HUES.length);
    return `hsl(${HUES[index % HUES.length] + 13 * round} 80% ${round % 2 ? 68 : 52}%)`;
  };
}
