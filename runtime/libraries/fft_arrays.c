#include "runtime/libraries/fft_arrays.h"

#include <math.h>

enum { C2C = 0x29, R2C = 0x2a, C2R = 0x2c, DOUBLE = 0x40 }; // cufftType is made of these
enum { INPUT_ARGUMENT = 1, OUTPUT_ARGUMENT };

static int64_t value_of(const library_call *call, const char *name, int64_t otherwise) {
  int at = parameter_named(call->function, name);
  return at == ABSENT ? otherwise : call->words[at];
}

// False if it is NULL.
static bool read_array(const library_call *call, const char *name, long long rank, long long *to) {
  const void *from = (const void *)value_of(call, name, 0);
  if (!from) return false;
  bool wide = call->function->parameters[parameter_named(call->function, name)].type == CUDA_R_64I;
  for (int i = 0; i < rank && i < MAX_RANK; i++)
    to[i] = wide ? ((const long long *)from)[i] : ((const int *)from)[i];
  return true;
}

static fft_layout layout_of(const library_call *call, long long rank, const char *const names[3]) {
  fft_layout layout = {0};
  if (!(layout.given = read_array(call, names[0], rank, layout.embed))) return layout;
  layout.stride = value_of(call, names[1], 0);
  layout.distance = value_of(call, names[2], 0);
  return layout;
}

fft_shape fft_shape_of(const library_call *call) {
  fft_shape shape = {
      .n = {value_of(call, "nx", 0), value_of(call, "ny", 0), value_of(call, "nz", 0)},
      .type = value_of(call, "type", 0),
      .batch = value_of(call, "batch", 1)};
  shape.rank = value_of(call, "rank", shape.n[2] ? 3 : shape.n[1] ? 2 : 1);
  read_array(call, "n", shape.rank, shape.n);
  shape.in = layout_of(call, shape.rank, (const char *const[]){"inembed", "istride", "idist"});
  shape.out = layout_of(call, shape.rank, (const char *const[]){"onembed", "ostride", "odist"});
  return shape;
}

static long long kind_of(const fft_shape *shape) {
  return shape->type & ~DOUBLE;
}

bool fft_is_run_by(const fft_shape *shape, const char *suffix) {
  static const char *const names[][2] = {{"C2C", "Z2Z"}, {"R2C", "D2Z"}, {"C2R", "Z2D"}};
  int row = kind_of(shape) == C2C ? 0 : kind_of(shape) == R2C ? 1 : 2;
  return strcmp(suffix, names[row][(shape->type & DOUBLE) != 0]) == 0;
}

bool fft_is_complex(const fft_shape *shape) {
  return kind_of(shape) == C2C;
}

int64_t fft_complex_bytes(const fft_shape *shape) {
  return shape->type & DOUBLE ? 16 : 8;
}

// The lengths of one end of a transform. A real end that is transformed in place is padded.
static void find_lengths(const fft_shape *shape, bool is_real, bool in_place, long long *lengths) {
  memcpy(lengths, shape->n, sizeof shape->n);
  long long *last = &lengths[shape->rank - 1];
  if (!fft_is_complex(shape) && (!is_real || in_place)) *last = (*last / 2 + 1) * (is_real ? 2 : 1);
}

static bool describe_end(const fft_shape *shape, const fft_layout *layout, bool is_real,
                         bool in_place, operand *o) {
  long long lengths[MAX_RANK];
  find_lengths(shape, is_real, in_place && !layout->given, lengths);
  o->element_bytes = fft_complex_bytes(shape) / (is_real ? 2 : 1);
  int64_t stride = o->element_bytes * (layout->given ? layout->stride : 1), span = o->element_bytes;
  for (int i = (int)shape->rank - 1; i >= 0; i--) {
    if (stride <= 0 || stride > INT64_MAX / 8 / lengths[i]) return false;
    o->along[1 + i] = (dimension){NO_AXIS, stride, lengths[i]};
    span += stride * (lengths[i] - 1);
    if (__builtin_mul_overflow(stride, layout->given && i ? layout->embed[i] : lengths[i], &stride))
      return false;
  }
  if (layout->given && __builtin_mul_overflow(layout->distance, o->element_bytes, &stride))
    return false;
  o->along[0] = (dimension){BATCH_AXIS, shape->batch > 1 ? stride : 0, shape->batch};
  if (fft_is_complex(shape)) return shape->batch == 1 || stride > 0;
  // A real transform may use its arrays as working space, gaps and all.
  memset(&o->along[1], 0, MAX_RANK * sizeof *o->along);
  o->element_bytes = span;
  return !layout->given || (layout->stride == 1 && (shape->batch == 1 || stride >= span));
}

// Large transforms are bound by memory, which they pass over once for each dimension.
static double instructions_of(const fft_shape *shape) {
  double bytes = (double)shape->batch * (double)fft_complex_bytes(shape);
  for (int i = 0; i < shape->rank; i++) bytes *= (double)shape->n[i];
  return (fft_is_complex(shape) ? 2 : 1) * bytes * (double)shape->rank *
         fmax(0.25,
              devices.speeds.instructions_per_second / devices.speeds.memory_bytes_per_second);
}

bool fft_describe(const fft_shape *shape, uint64_t in, uint64_t out, array_call *described) {
  if (shape->in.given != shape->out.given || shape->batch < 1 || shape->rank < 1 ||
      shape->rank > MAX_RANK)
    return false;
  for (int i = 0; i < shape->rank; i++)
    if (shape->n[i] < 1) return false;
  *described = (array_call){.extent = {shape->batch},
                            .granule = 1,
                            .instructions = instructions_of(shape),
                            .operand_count = 2};
  operand *from = &described->operands[0], *to = from + 1;
  *from = (operand){.argument = INPUT_ARGUMENT, .address = in, .access = READS};
  *to = (operand){.argument = OUTPUT_ARGUMENT, .address = out, .access = WRITES};
  if (kind_of(shape) == C2R) from->access |= WRITES;
  if (fft_is_complex(shape) || !shape->out.given) to->access |= OVERWRITES;
  if (!describe_end(shape, &shape->in, kind_of(shape) == R2C, in == out, from) ||
      !describe_end(shape, &shape->out, kind_of(shape) == C2R, in == out, to))
    return false;
  // Real arrays must be aligned as complex ones are.
  if ((from->along[0].stride | to->along[0].stride) % fft_complex_bytes(shape))
    described->granule = 2;
  return true;
}

static bool is_packed(const fft_shape *shape, const fft_layout *layout) {
  for (int i = 1; layout->given && i < shape->rank; i++)
    if (layout->embed[i] != shape->n[i]) return false;
  return !layout->given || layout->stride == 1;
}

bool fft_factor(const fft_shape *shape, fft_shape *slabs, fft_shape *columns) {
  if (!fft_is_complex(shape) || shape->rank < 2 || shape->batch != 1 ||
      !is_packed(shape, &shape->in) || !is_packed(shape, &shape->out))
    return false;
  *slabs = (fft_shape){.rank = shape->rank - 1,
                       .n = {shape->n[1], shape->n[2]},
                       .type = shape->type,
                       .batch = shape->n[0]};
  long long slab = shape->n[1] * (shape->rank == 3 ? shape->n[2] : 1);
  fft_layout across = {.given = true, .embed = {shape->n[0]}, .stride = slab, .distance = 1};
  *columns = (fft_shape){1, {shape->n[0]}, shape->type, slab, across, across};
  return true;
}
