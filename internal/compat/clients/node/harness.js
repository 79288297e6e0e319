// Counts the checks of a program, and gives each group of them fresh keys.
import { randomBytes } from 'node:crypto';
import { inspect, isDeepStrictEqual } from 'node:util';

const run = randomBytes(4).toString('hex');
let passed = 0;
let failed = 0;
let current = '';

export function check(what, got, want) {
  if (isDeepStrictEqual(got, want)) {
    passed++;
    return;
  }
  failed++;
  const show = (v) => inspect(v, { breakLength: Infinity, compact: true }).slice(0, 200);
  console.log(`FAIL ${current}: ${what}: got ${show(got)}, want ${show(want)}`);
}

// Runs body with a key maker of its own; an exception or a stall counts as one failure.
export async function group(name, body) {
  current = name;
  const stall = new Promise((_, reject) => setTimeout(reject, 30000, new Error('timed out')));
  try {
    await Promise.race([body((key) => `js:${run}:${name}:${key}`), stall]);
  } catch (error) {
    check('exception', String(error), undefined);
  }
}

export function finish() {
  console.log(`${passed} passed, ${failed} failed`);
  process.exit(failed ? 1 : 0);
}
