// Numbers as the text report writes them.

const GROUPED = new Intl.NumberFormat("en-US");
const BINARY_UNITS = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @param {number} value */
export function number(value) {
  return GROUPED.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * In the largest unit that it fills.
 * @param {number} bytes
 */
export function roundSize(bytes) {
  let value = bytes / 1024;
  let unit = 0;
  for (; value >= 1023.95 && unit < BINARY_UNITS.length - 1; unit++) value /= 1024;
  return bytes < 1024 ? `${number(bytes)} B` : `${value.toFixed(1)} ${BINARY_UNITS[unit]}`;
}

/**
 * Exact while it is short: a size like 4,096 often names its buffer.
 * @param {number} bytes
 */
export function size(bytes) {
  return bytes < 100_000 ? count(bytes, "byte") : roundSize(bytes);
}

/**
 * @param {Amount} amount
 * @param {Resource} resource
 */
export function amountOf([bytes, blocks], resource) {
  const pieces = count(blocks, resource.noun);
  return resource.sizeless ? pieces : `${size(bytes)} in ${pieces}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {[number, number, string][]} */
  const units = [
    [0.001, 1e-6, "µs"],
    [1, 0.001, "ms"],
    [100, 1, "s"],
    [6000, 60, "min"],
    [172_800, 3600, "h"],
  ];
  const [, length, name] = units.find(([below]) => seconds < below) ?? [0, 86_400, "days"];
  return seconds === 0 ? "0" : `${Number((seconds / length).toPrecision(3))} ${name}`;
}

/** @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share > 0.999 && share < 1 ? ">99.9%" : `${Number((share * 100).toFixed(1))}%`;
}
