// Runs single instructions on edge cases and random bits, and prints a hash of each one's results.
// instructions.expected is what an H200 printed. With an argument, it prints every result instead.
//
// set with an f32 result is absent. Inside this kernel ptxas 13.0 makes it give the integer 1, and
// on its own 1.0f, as the PTX ISA says and the interpreter does.
// clang-format off
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

typedef unsigned long long u64;
enum { EDGES = 32, COUNT = 2 * EDGES * EDGES };
enum Kind { INTEGER, HALF, BRAIN, SINGLE, DOUBLE, KINDS };

// An instruction names its operands by width: ha hb hc, ra rb rc, da db dc, and the results h, r,
// d and p. na, nb and nc are small numbers.
#define INSTRUCTIONS(X) \
  X(INTEGER, "add.sat.s32 r, ra, rb;") X(INTEGER, "sub.sat.s32 r, ra, rb;") \
  X(INTEGER, "mul.hi.s32 r, ra, rb;") X(INTEGER, "mul.hi.u32 r, ra, rb;") \
  X(INTEGER, "mul.hi.s64 d, da, db;") X(INTEGER, "mul.hi.u64 d, da, db;") \
  X(INTEGER, "mul.hi.s16 h, ha, hb;") X(INTEGER, "mul.wide.s16 r, ha, hb;") \
  X(INTEGER, "mad.wide.s32 d, ra, rb, dc;") X(INTEGER, "mad.wide.u32 d, ra, rb, dc;") \
  X(INTEGER, "mad.hi.sat.s32 r, ra, rb, rc;") X(INTEGER, "mad.lo.s64 d, da, db, dc;") \
  X(INTEGER, "mul24.lo.s32 r, ra, rb;") X(INTEGER, "mul24.hi.u32 r, ra, rb;") \
  X(INTEGER, "mad24.hi.s32 r, ra, rb, rc;") X(INTEGER, "sad.s32 r, ra, rb, rc;") \
  X(INTEGER, "div.s32 r, ra, rb;") X(INTEGER, "div.u32 r, ra, rb;") \
  X(INTEGER, "rem.s32 r, ra, rb;") X(INTEGER, "rem.u32 r, ra, rb;") \
  X(INTEGER, "or.b64 db, db, 2; div.s64 d, da, db;") X(INTEGER, "or.b64 db, db, 2; rem.s64 d, da, db;") \
  X(INTEGER, "or.b64 db, db, 2; div.u64 d, da, db;") X(INTEGER, "abs.s32 r, ra; neg.s64 d, da;") \
  X(INTEGER, "min.s32 r, ra, rb; max.u64 d, da, db; min.s16 h, ha, hb;") \
  X(INTEGER, "max.s32.relu r, ra, rb;") X(INTEGER, "add.u16x2 r, ra, rb;") \
  X(INTEGER, "min.s16x2.relu r, ra, rb;") X(INTEGER, "max.u16x2 r, ra, rb;") \
  X(INTEGER, "add.cc.u32 r, ra, rb; addc.u32 r, rc, r;") \
  X(INTEGER, "sub.cc.u64 d, da, db; subc.cc.u64 d, dc, d; subc.u64 d, d, 0;") \
  X(INTEGER, "mad.lo.cc.u32 r, ra, rb, rc; madc.hi.u32 r, ra, rb, r;") \
  X(INTEGER, "dp4a.s32.u32 r, ra, rb, rc;") X(INTEGER, "dp2a.hi.u32.s32 r, ra, rb, rc;") \
  X(INTEGER, "popc.b64 r, da;") X(INTEGER, "clz.b32 r, ra;") X(INTEGER, "clz.b64 r, da;") \
  X(INTEGER, "bfind.s32 r, ra;") X(INTEGER, "bfind.shiftamt.u64 r, da;") \
  X(INTEGER, "brev.b32 r, ra; brev.b64 d, da;") X(INTEGER, "cnot.b32 r, ra;") \
  X(INTEGER, "bfe.u32 r, ra, nb, nc;") X(INTEGER, "bfe.s32 r, ra, nb, nc;") \
  X(INTEGER, "bfe.s64 d, da, nb, nc;") X(INTEGER, "bfi.b32 r, ra, rc, nb, nc;") \
  X(INTEGER, "bfi.b64 d, da, dc, nb, nc;") X(INTEGER, "bmsk.clamp.b32 r, na, nb;") \
  X(INTEGER, "bmsk.wrap.b32 r, na, nb;") X(INTEGER, "szext.clamp.s32 r, ra, nb;") \
  X(INTEGER, "szext.wrap.u32 r, ra, nb;") X(INTEGER, "prmt.b32 r, ra, rb, rc;") \
  X(INTEGER, "and.b32 nb, nb, 31; sub.s32 nc, nc, 20; fns.b32 r, ra, nb, nc;") \
  X(INTEGER, "lop3.b32 r, ra, rb, rc, 0xb4;") X(INTEGER, "shl.b32 r, ra, nb; shl.b64 d, da, nb;") \
  X(INTEGER, "shr.s32 r, ra, rb;") X(INTEGER, "shr.u32 r, ra, nb; shr.s64 d, da, nb;") \
  X(INTEGER, "shr.s16 h, ha, nb;") X(INTEGER, "shf.l.wrap.b32 r, ra, rb, nc;") \
  X(INTEGER, "shf.r.clamp.b32 r, ra, rb, nc;") X(INTEGER, "mov.b64 d, {ha, hb, hc, ha};") \
  X(INTEGER, "mov.b64 {_, r}, da; mov.b32 {_, h}, rb;") X(INTEGER, "setp.lt.s32 p, ra, rb;") \
  X(INTEGER, "setp.hs.u64 p, da, db;") X(INTEGER, "setp.le.s16 p, ha, hb;") \
  X(INTEGER, "setp.eq.s32 p, na, nb; setp.gt.xor.u32 _|p, ra, rb, !p;") \
  X(INTEGER, "set.ne.u32.s64 r, da, db;") X(INTEGER, "slct.b64.s32 d, da, db, rc;") \
  X(INTEGER, "vadd4.s32.s32.s32.sat r, ra, rb, rc;") X(INTEGER, "vsub2.u32.u32.u32.sat r, ra, rb, rc;") \
  X(INTEGER, "vabsdiff4.u32.u32.u32.add r, ra, rb, rc;") X(INTEGER, "vavrg4.s32.s32.s32 r, ra, rb, rc;") \
  X(INTEGER, "vmin2.s32.s32.s32 r, ra, rb, rc;") X(INTEGER, "vmax4.u32.u32.u32 r, ra, rb, rc;") \
  X(INTEGER, "vset4.s32.s32.le r, ra, rb, rc;") X(INTEGER, "vset2.u32.u32.ne.add r, ra, rb, rc;") \
  X(INTEGER, "cvt.s64.s32 d, ra; cvt.s32.s8 r, ra;") X(INTEGER, "cvt.u32.s16 r, ha;") \
  X(INTEGER, "cvt.sat.u8.s32 r, ra;") X(INTEGER, "cvt.sat.s16.u64 h, da;") \
  X(INTEGER, "cvt.sat.s32.s64 r, da;") X(INTEGER, "cvt.rn.f32.s64 r, da;") \
  X(INTEGER, "cvt.rz.f32.u32 r, ra;") X(INTEGER, "cvt.rm.f32.s32 r, ra;") \
  X(INTEGER, "cvt.rp.f32.u64 r, da;") X(INTEGER, "cvt.rm.f64.s64 d, da;") \
  X(INTEGER, "cvt.rn.f64.u64 d, da;") X(INTEGER, "cvt.rn.f16.s32 h, ra;") \
  X(INTEGER, "cvt.rz.bf16.s32 h, ra;") \
  X(SINGLE, "add.rn.f32 r, ra, rb;") X(SINGLE, "add.rm.f32 r, ra, rb;") \
  X(SINGLE, "sub.rz.ftz.f32 r, ra, rb;") X(SINGLE, "add.rn.sat.f32 r, ra, rb;") \
  X(SINGLE, "mul.rn.f32 r, ra, rb;") X(SINGLE, "mul.rp.f32 r, ra, rb;") \
  X(SINGLE, "mul.rn.ftz.f32 r, ra, rb;") X(SINGLE, "fma.rn.f32 r, ra, rb, rc;") \
  X(SINGLE, "fma.rm.f32 r, ra, rb, rc;") X(SINGLE, "fma.rz.ftz.sat.f32 r, ra, rb, rc;") \
  X(SINGLE, "mul.f32 r, ra, rb; add.f32 r, r, rc;") X(SINGLE, "mul.f32 t, ra, rb; sub.f32 r, rc, t;") \
  X(SINGLE, "mul.f32 t, ra, rb; mul.f32 u, rc, rc; sub.f32 r, u, t;") \
  X(SINGLE, "mul.f32 t, ra, rb; add.rn.f32 r, t, rc;") \
  X(SINGLE, "div.rn.f32 r, ra, rb;") X(SINGLE, "div.rp.f32 r, ra, rb;") \
  X(SINGLE, "div.rn.ftz.f32 r, ra, rb;") X(SINGLE, "rcp.rn.f32 r, ra;") \
  X(SINGLE, "sqrt.rn.f32 r, ra;") X(SINGLE, "sqrt.rm.f32 r, ra;") \
  X(SINGLE, "min.f32 r, ra, rb;") X(SINGLE, "max.ftz.f32 r, ra, rb;") \
  X(SINGLE, "max.NaN.f32 r, ra, rb;") X(SINGLE, "abs.f32 r, ra;") X(SINGLE, "neg.f32 r, ra;") \
  X(SINGLE, "neg.ftz.f32 r, ra;") X(SINGLE, "copysign.f32 r, ra, rb;") \
  X(SINGLE, "testp.normal.f32 p, ra;") X(SINGLE, "testp.subnormal.f32 p, ra;") \
  X(SINGLE, "setp.ltu.f32 p, ra, rb;") X(SINGLE, "setp.ne.f32 p, ra, rb;") \
  X(SINGLE, "setp.eq.ftz.f32 p, ra, rb;") \
  X(SINGLE, "slct.b32.f32 r, ra, rb, rc;") X(SINGLE, "cvt.rni.f32.f32 r, ra;") \
  X(SINGLE, "cvt.rmi.ftz.f32.f32 r, ra;") X(SINGLE, "cvt.sat.f32.f32 r, ra;") \
  X(SINGLE, "cvt.rzi.s32.f32 r, ra;") X(SINGLE, "cvt.rpi.u32.f32 r, ra;") \
  X(SINGLE, "cvt.rni.s64.f32 d, ra;") X(SINGLE, "cvt.rzi.u64.f32 d, ra;") \
  X(SINGLE, "cvt.rzi.s16.f32 h, ra;") X(SINGLE, "cvt.rni.u8.f32 r, ra;") \
  X(SINGLE, "cvt.f64.f32 d, ra;") X(SINGLE, "cvt.rn.f16.f32 h, ra;") \
  X(SINGLE, "cvt.rz.f16.f32 h, ra;") X(SINGLE, "cvt.rp.f16.f32 h, ra;") \
  X(SINGLE, "cvt.rn.bf16.f32 h, ra;") X(SINGLE, "cvt.rn.relu.f16x2.f32 r, ra, rb;") \
  X(SINGLE, "cvt.rn.satfinite.bf16x2.f32 r, ra, rb;") X(SINGLE, "cvt.rna.tf32.f32 r, ra;") \
  X(DOUBLE, "add.rn.f64 d, da, db;") X(DOUBLE, "sub.rp.f64 d, da, db;") \
  X(DOUBLE, "mul.rz.f64 d, da, db;") X(DOUBLE, "fma.rn.f64 d, da, db, dc;") \
  X(DOUBLE, "fma.rm.f64 d, da, db, dc;") X(DOUBLE, "div.rn.f64 d, da, db;") \
  X(DOUBLE, "rcp.rn.f64 d, da;") X(DOUBLE, "sqrt.rn.f64 d, da;") X(DOUBLE, "sqrt.rp.f64 d, da;") \
  X(DOUBLE, "min.f64 d, da, db;") X(DOUBLE, "max.f64 d, da, db;") X(DOUBLE, "abs.f64 d, da;") \
  X(DOUBLE, "neg.f64 d, da;") X(DOUBLE, "setp.geu.f64 p, da, db;") \
  X(DOUBLE, "cvt.rn.f32.f64 r, da;") X(DOUBLE, "cvt.rm.f32.f64 r, da;") \
  X(DOUBLE, "cvt.rzi.s32.f64 r, da;") X(DOUBLE, "cvt.rni.u32.f64 r, da;") \
  X(DOUBLE, "cvt.rmi.s64.f64 d, da;") X(DOUBLE, "cvt.rpi.f64.f64 d, da;") \
  X(DOUBLE, "cvt.rn.f16.f64 h, da;") \
  X(HALF, "add.rn.f16 h, ha, hb;") X(HALF, "mul.rn.ftz.f16 h, ha, hb;") \
  X(HALF, "fma.rn.f16x2 r, ra, rb, rc;") X(HALF, "fma.rn.sat.f16 h, ha, hb, hc;") \
  X(HALF, "fma.rn.relu.f16 h, ha, hb, hc;") X(HALF, "mul.f16x2 t, ra, rb; sub.f16x2 r, t, rc;") \
  X(HALF, "min.f16x2 r, ra, rb;") X(HALF, "neg.f16 h, ha; abs.f16x2 r, rb;") \
  X(HALF, "setp.gt.f16x2 _|p, ra, rb;") X(HALF, "set.leu.f16x2.f16x2 r, ra, rb;") \
  X(HALF, "set.lt.u32.f16x2 r, ra, rb;") X(HALF, "cvt.f32.f16 r, ha;") \
  X(HALF, "cvt.rzi.s32.f16 r, ha;") X(HALF, "cvt.rni.f16.f16 h, ha;") \
  X(BRAIN, "add.rn.bf16 h, ha, hb;") X(BRAIN, "fma.rn.bf16x2 r, ra, rb, rc;") \
  X(BRAIN, "max.bf16 h, ha, hb;") X(BRAIN, "cvt.f32.bf16 r, ha;")

#define RUN(kind, text) \
  for (int i = threadIdx.x; i < COUNT; i += blockDim.x) { \
    const u64 *from = in + (kind * COUNT + i) * 3; \
    asm volatile("{ .reg .b64 da, db, dc, d, e; .reg .b32 ra, rb, rc, na, nb, nc, r, t, u;" \
        ".reg .b16 ha, hb, hc, h; .reg .pred p;" \
        "mov.b64 da, %1; mov.b64 db, %2; mov.b64 dc, %3;" \
        "cvt.u32.u64 ra, da; cvt.u32.u64 rb, db; cvt.u32.u64 rc, dc;" \
        "cvt.u16.u64 ha, da; cvt.u16.u64 hb, db; cvt.u16.u64 hc, dc;" \
        "rem.u32 na, ra, 71; rem.u32 nb, rb, 71; rem.u32 nc, rc, 41;" \
        "mov.b64 d, 0; mov.b32 r, 0; mov.b16 h, 0; mov.pred p, 0;" text \
        "cvt.u64.u32 e, r; xor.b64 d, d, e; cvt.u64.u16 e, h; xor.b64 d, d, e;" \
        "selp.b64 e, 1, 0, p; xor.b64 %0, d, e; }" \
        : "=l"(out[i]) : "l"(from[0]), "l"(from[1]), "l"(from[2])); \
  } \
  out += COUNT;

__global__ void run(const u64 *in, u64 *out) { INSTRUCTIONS(RUN) }

#define DESCRIBE(kind, text) {kind, text},
static const struct { Kind kind; const char *text; } instructions[] = {INSTRUCTIONS(DESCRIBE)};
// clang-format on

static u64 next_random() {
  static u64 state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state ^ state >> 29;
}

// Each exponent of interest with each fraction of interest, in both signs.
static u64 real_edge(int exponent_bits, int fraction_bits, int i) {
  u64 top = (1ull << exponent_bits) - 1, one = top / 2, half = 1ull << (fraction_bits - 1);
  u64 all = 2 * half - 1, huge = one + (exponent_bits > 5 ? 31 : 10);
  const u64 edges[EDGES / 2][2] = {
      {0, 0},         {0, 1},        {0, all},       {1, 0},      {one - 1, 0},
      {one - 1, all}, {one, 0},      {one, 1},       {one, half}, {one + 1, half / 2},
      {huge, 0},      {huge + 1, 0}, {top - 1, all}, {top, 0},    {top, half},
      {one + 7, all}};
  return (u64)(i & 1) << (exponent_bits + fraction_bits) | edges[i / 2][0] << fraction_bits |
         edges[i / 2][1];
}

// Near one, so that sums cancel and round.
static u64 real_random(int exponent_bits, int fraction_bits) {
  u64 exponent = (1ull << (exponent_bits - 1)) - 8 + next_random() % 16;
  u64 sign = next_random() & 1;
  return (sign << exponent_bits | exponent) << fraction_bits |
         next_random() >> (64 - fraction_bits);
}

static u64 value(int kind, int i, bool edge) {
  static const int formats[KINDS][2] = {{0, 0}, {5, 10}, {8, 7}, {8, 23}, {11, 52}};
  static const int powers[] = {0, 5, 7, 15, 24, 31, 32, 63};
  if (kind == INTEGER && !edge) return next_random();
  if (kind == INTEGER) return ((1ull << powers[i / 4]) - (i & 1)) * (i & 2 ? -1 : 1);
  int exponent_bits = formats[kind][0], fraction_bits = formats[kind][1];
  u64 bits =
      edge ? real_edge(exponent_bits, fraction_bits, i) : real_random(exponent_bits, fraction_bits);
  return kind > BRAIN ? bits : bits | real_random(exponent_bits, fraction_bits) << 16;
}

// Which NaN a double-precision instruction gives is not defined.
static u64 comparable(Kind kind, u64 bits) {
  return kind == DOUBLE && bits << 1 > 0x7ffull << 53 ? ~0ull : bits;
}

int main(int argc, char **) {
  std::vector<u64> in, out(sizeof instructions / sizeof *instructions * COUNT);
  for (int kind = 0; kind < KINDS; kind++)
    for (int i = 0; i < COUNT; i++)
      for (int place : {i, i / EDGES, i * 7 + i / EDGES * 3})
        in.push_back(value(kind, place % EDGES, i < EDGES * EDGES));
  u64 *inputs, *results;
  cudaMalloc(&inputs, in.size() * sizeof(u64));
  cudaMalloc(&results, out.size() * sizeof(u64));
  cudaMemcpy(inputs, in.data(), in.size() * sizeof(u64), cudaMemcpyHostToDevice);
  run<<<1, 128>>>(inputs, results);
  cudaMemcpy(out.data(), results, out.size() * sizeof(u64), cudaMemcpyDeviceToHost);
  const u64 *result = out.data();
  for (const auto &instruction : instructions) {
    u64 hash = 0;
    for (int i = 0; i < COUNT; i++, result++) {
      const u64 *from = &in[(instruction.kind * COUNT + i) * 3];
      hash = (hash ^ hash >> 31 ^ comparable(instruction.kind, *result)) * 0x9e3779b97f4a7c15;
      if (argc > 1)
        printf("%s %llx %llx %llx %llx\n", instruction.text, from[0], from[1], from[2], *result);
    }
    if (argc == 1) printf("%016llx %s\n", hash, instruction.text);
  }
  return cudaGetLastError() != cudaSuccess;
}
