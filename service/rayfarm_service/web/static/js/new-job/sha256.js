// SHA-256 (FIPS 180-4). crypto.subtle is absent on plain HTTP, and cannot hash a file in pieces.

const CHUNK_BYTES = 4 << 20;
const MAX_ONE_SHOT_BYTES = 256 << 20;

const PRIMES = [];
for (let number = 2; PRIMES.length < 64; number++) {
  if (PRIMES.every((prime) => number % prime)) PRIMES.push(number);
}
const fractionBits = (root) => (root % 1) * 2 ** 32;
const INITIAL_HASH = Int32Array.from(PRIMES.slice(0, 8), (prime) => fractionBits(Math.sqrt(prime)));
const K = Int32Array.from(PRIMES, (prime) => fractionBits(Math.cbrt(prime)));
const rotateRight = (word, bits) => (word >>> bits) | (word << (32 - bits));

function compress(state, view) {
  const w = new Int32Array(64);
  for (let offset = 0; offset < view.byteLength; offset += 64) {
    for (let t = 0; t < 16; t++) w[t] = view.getInt32(offset + 4 * t);
    for (let t = 16; t < 64; t++) {
      const x = w[t - 15],
        y = w[t - 2];
      w[t] =
        w[t - 16] +
        (rotateRight(x, 7) ^ rotateRight(x, 18) ^ (x >>> 3)) +
        w[t - 7] +
        (rotateRight(y, 17) ^ rotateRight(y, 19) ^ (y >>> 10));
    }
    let [a, b, c, d, e, f, g, h] = state;
    for (let t = 0; t < 64; t++) {
      const first =
        (h +
          (rotateRight(e, 6) ^ rotateRight(e, 11) ^ rotateRight(e, 25)) +
          ((e & f) ^ (~e & g)) +
          K[t] +
          w[t]) |
        0;
      const second =
        (rotateRight(a, 2) ^ rotateRight(a, 13) ^ rotateRight(a, 22)) +
        ((a & b) ^ (a & c) ^ (b & c));
      h = g;
      g = f;
      f = e;
      e = (d + first) | 0;
      d = c;
      c = b;
      b = a;
      a = (first + second) | 0;
    }
    [a, b, c, d, e, f, g, h].forEach((word, index) => (state[index] += word));
  }
}

const hex = (values, digits) =>
  Array.from(values, (value) => (value >>> 0).toString(16).padStart(digits, "0")).join("");

export async function sha256(file) {
  if (crypto.subtle && file.size <= MAX_ONE_SHOT_BYTES) {
    return hex(new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer())), 2);
  }
  const state = INITIAL_HASH.slice();
  const inBlocks = file.size - (file.size % 64);
  for (let offset = 0; offset < inBlocks; offset += CHUNK_BYTES) {
    compress(
      state,
      new DataView(
        await file.slice(offset, Math.min(offset + CHUNK_BYTES, inBlocks)).arrayBuffer(),
      ),
    );
  }
  const rest = new Uint8Array(await file.slice(inBlocks).arrayBuffer());
  const padded = new Uint8Array(rest.length < 56 ? 64 : 128);
  padded.set([...rest, 0x80]);
  const view = new DataView(padded.buffer);
  view.setBigUint64(padded.length - 8, BigInt(file.size) * 8n);
  compress(state, view);
  return hex(state, 8);
}
