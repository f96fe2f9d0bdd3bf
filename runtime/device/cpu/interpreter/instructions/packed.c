// Integer arithmetic on the halves or the bytes of a word: the video instructions, and the u16x2
// and s16x2 types.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

static int64_t element_of(uint64_t word, uint32_t shift, uint32_t bits, ptx_type type) {
  int64_t sign = type == PTX_S32 || type == PTX_S16X2 ? INT64_C(1) << (bits - 1) : 0;
  return ((int64_t)(word >> shift & ((UINT64_C(1) << bits) - 1)) ^ sign) - sign;
}

// A video instruction on four bytes has the opcode of its twin on two halves.
static int64_t operate(const step *s, int64_t a, int64_t b) {
  switch (s->opcode) {
  case PTX_OP_VSUB2: return a - b;
  case PTX_OP_VABSDIFF2: return a < b ? b - a : a - b;
  case PTX_OP_VAVRG2: return (a + b + (a + b >= 0)) >> 1;
  case PTX_OP_VSET2: return comparison_holds(s->origin->comparison, a, b);
  case PTX_OP_MIN:
  case PTX_OP_VMIN2: return a < b ? a : b;
  case PTX_OP_MAX:
  case PTX_OP_VMAX2: return a < b ? b : a;
  default: return a + b;
  }
}

static uint64_t each_element(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  const ptx_type *types = s->origin->types + s->first_type; // a's, then b's if it has its own
  uint32_t bits = 32 / s->count;
  int64_t all = (INT64_C(1) << bits) - 1, least = s->sign ? -(all + 1) / 2 : 0;
  uint64_t merged = 0, sum = c;
  for (uint32_t shift = 0; shift < 32; shift += bits) {
    int64_t result = operate(s, element_of(a, shift, bits, types[0]),
                             element_of(b, shift, bits, types[1] ? types[1] : types[0]));
    if ((s->saturate || s->relu) && result < least) result = least;
    if (s->saturate && result > least + all) result = least + all;
    merged |= (uint64_t)(result & all) << shift;
    sum += (uint64_t)result;
  }
  return s->origin->operation == PTX_MOD_ADD ? sum : merged;
}

ROW_ACTION(operate_on_elements, each_element(s, a, b, c))

void decode_packed(decoder *d) {
  ptx_opcode opcode = d->instruction->opcode;
  bool video = opcode >= PTX_OP_VABSDIFF2, of_bytes = video && (opcode - PTX_OP_VABSDIFF2) % 2;
  require(d, video || opcode == PTX_OP_ADD || opcode == PTX_OP_MIN || opcode == PTX_OP_MAX);
  step *s = emit_plain(d, operate_on_elements, d->type, video ? 3 : 2);
  s->opcode = opcode - of_bytes;
  s->count = of_bytes ? 4 : 2;
  s->first_type = d->instruction->types[2] != PTX_NO_TYPE;
  s->saturate = take(d, PTX_MOD_SAT);
  s->relu = take(d, PTX_MOD_RELU);
  take(d, PTX_MOD_ADD);
  take(d, d->instruction->comparison);
}
