// tex and tld4, on texture objects, as the CUDA programming guide describes fetching.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"
#include <math.h>

// The values of CUDA's runtime enums.
enum { ADDRESS_WRAP, ADDRESS_CLAMP, ADDRESS_MIRROR, ADDRESS_BORDER };
enum { KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT };
enum { FILTER_LINEAR = 1, READ_NORMALIZED = 1 };

enum { CHANNELS = 4, OUTSIDE = -1, WEIGHT_STEPS = 256 };

// A step's inputs are the handle, `count` coordinates, and the layer if it is `layered`.
typedef struct {
  warp *w;
  const step *s;
  uint32_t t;
  const interpreter_texture *texture;
  permitted_range *readable;
  int64_t layer;
} fetch;

// The two texels on one axis that a coordinate falls between.
typedef struct {
  int64_t index[2];
  double weight; // of the second
} neighbours;

static int64_t extent_of(const interpreter_texture *texture, int axis) {
  uint64_t extent = axis == 0 ? texture->width : axis == 1 ? texture->height : texture->depth;
  return (int64_t)extent > 0 ? (int64_t)extent : 1;
}

static int64_t clamped(int64_t index, int64_t extent) {
  return index < 0 ? 0 : index >= extent ? extent - 1 : index;
}

static inline int64_t addressed(const interpreter_texture *texture, int axis, int64_t index) {
  int64_t extent = extent_of(texture, axis);
  if (index >= 0 && index < extent) return index;
  int mode = texture->address_mode[axis];
  if (mode == ADDRESS_BORDER) return OUTSIDE;
  if (mode == ADDRESS_CLAMP || !texture->normalized_coordinates) return clamped(index, extent);
  int64_t phase = (index % (2 * extent) + 2 * extent) % (2 * extent);
  return phase < extent ? phase : mode == ADDRESS_WRAP ? phase - extent : 2 * extent - 1 - phase;
}

static inline neighbours neighbours_on(const fetch *f, int axis, bool between) {
  const interpreter_texture *texture = f->texture;
  uint64_t bits = row_at(f->w, f->s->in[1 + axis])[f->t];
  int64_t extent = extent_of(texture, axis);
  if (f->s->source_type == PTX_S32) {
    int64_t index = (int32_t)bits;
    return (neighbours){{index < 0 || index >= extent ? OUTSIDE : index, OUTSIDE}, 0};
  }
  double place = single_of(bits) * (texture->normalized_coordinates ? (double)extent : 1);
  if (!(fabs(place) < 0x1p40)) place = isnan(place) ? 0 : copysign(0x1p40, place);
  if (between) place = round((place - 0.5) * WEIGHT_STEPS) / WEIGHT_STEPS;
  int64_t index = (int64_t)place - ((double)(int64_t)place > place);
  if (!between) return (neighbours){{addressed(texture, axis, index), OUTSIDE}, 0};
  return (neighbours){{addressed(texture, axis, index), addressed(texture, axis, index + 1)},
                      place - (double)index};
}

static bool gives_floats(const interpreter_texture *texture) {
  return texture->channel_kind == KIND_FLOAT || texture->read_mode == READ_NORMALIZED;
}

static inline uint32_t channel_value(const interpreter_texture *texture, const uint8_t *bytes) {
  uint32_t raw = 0, top_bit = UINT32_C(1) << (8 * texture->channel_bytes - 1);
  if (texture->channel_bytes == 4)
    memcpy(&raw, bytes, 4);
  else
    raw = bytes[0] | (texture->channel_bytes == 2 ? (uint32_t)bytes[1] << 8 : 0);
  if (texture->channel_kind == KIND_FLOAT)
    return texture->channel_bytes == 2 ? bits_of_single((float)real_read(PTX_F16, raw, false))
                                       : raw;
  bool is_signed = texture->channel_kind == KIND_SIGNED;
  if (is_signed) raw = (raw ^ top_bit) - top_bit;
  if (texture->read_mode != READ_NORMALIZED) return raw;
  double scaled = is_signed ? fmax((int32_t)raw / (top_bit - 1.0), -1) : raw / (2.0 * top_bit - 1);
  return bits_of_single((float)scaled);
}

static inline const uint8_t *locate_texel(const fetch *f, uint64_t offset, uint64_t bytes) {
  const interpreter_texture *texture = f->texture;
  const uint8_t *texel = (const uint8_t *)texture->texels + offset;
  if (!covers(*f->readable, (uintptr_t)texel, bytes))
    *f->readable = address_readable(f->w, f->s, f->t, (uintptr_t)texel, bytes);
  if (texture->copy && memcmp((const uint8_t *)texture->copy + offset, texel, bytes) != 0)
    machine_fault(f->w, f->s, f->t, INTERPRETER_ILLEGAL_ADDRESS, "byte %llu of an array is stale",
                  (unsigned long long)offset);
  return texel;
}

static inline void read_texel(const fetch *f, const int64_t index[3], uint32_t channels[CHANNELS]) {
  const interpreter_texture *texture = f->texture;
  memset(channels, 0, CHANNELS * sizeof *channels);
  if (index[0] == OUTSIDE || index[1] == OUTSIDE || index[2] == OUTSIDE) {
    if (f->s->source_type != PTX_S32) memcpy(channels, texture->border, sizeof texture->border);
    return;
  }
  uint64_t bytes = (uint64_t)texture->channels * (uint64_t)texture->channel_bytes;
  uint64_t line = (uint64_t)((index[2] + f->layer) * extent_of(texture, 1) + index[1]);
  const uint8_t *texel = locate_texel(f, line * texture->pitch + (uint64_t)index[0] * bytes, bytes);
  for (int c = 0; c < texture->channels; c++)
    channels[c] = channel_value(texture, texel + (size_t)c * (size_t)texture->channel_bytes);
}

// Bit n of `corner` chooses the neighbour on axis n.
static inline void read_corner(const fetch *f, const neighbours around[3], int corner,
                               uint32_t channels[CHANNELS]) {
  int64_t index[3];
  for (int axis = 0; axis < 3; axis++) index[axis] = around[axis].index[corner >> axis & 1];
  read_texel(f, index, channels);
}

static void blend(const fetch *f, const neighbours *around, uint32_t results[CHANNELS]) {
  double sums[CHANNELS] = {0};
  for (int corner = 0; corner < 1 << f->s->count; corner++) {
    double weight = 1;
    for (int axis = 0; axis < f->s->count; axis++)
      weight *= corner >> axis & 1 ? around[axis].weight : 1 - around[axis].weight;
    if (!weight) continue;
    read_corner(f, around, corner, results);
    for (int c = 0; c < CHANNELS; c++) sums[c] += weight * single_of(results[c]);
  }
  for (int c = 0; c < CHANNELS; c++) results[c] = bits_of_single((float)sums[c]);
}

static void gather(const fetch *f, const neighbours *around, uint32_t results[CHANNELS]) {
  static const int corners[CHANNELS] = {2, 3, 1, 0};
  for (int i = 0; i < CHANNELS; i++) {
    uint32_t channels[CHANNELS];
    read_corner(f, around, corners[i], channels);
    results[i] = channels[f->s->channel];
  }
}

static void sample(fetch *f, uint32_t results[CHANNELS]) {
  const step *s = f->s;
  const interpreter_texture *texture = f->texture;
  bool gathers = s->origin->opcode == PTX_OP_TLD4;
  bool blends =
      texture->filter_mode == FILTER_LINEAR && gives_floats(texture) && s->source_type != PTX_S32;
  if (s->layered)
    f->layer = clamped((int32_t)row_at(f->w, s->in[1 + s->count])[f->t], extent_of(texture, 2));
  neighbours around[3] = {0};
  for (int axis = 0; axis < s->count; axis++)
    around[axis] = neighbours_on(f, axis, blends || gathers);
  if (gathers)
    gather(f, around, results);
  else if (blends)
    blend(f, around, results);
  else
    read_corner(f, around, 0, results);
}

static void read_texture(warp *w, const step *s) {
  const interpreter_world *world = &w->run->launch->world;
  EACH_THREAD (t, w->mask) {
    uint64_t handle = row_at(w, s->in[0])[t];
    known_texture *known = &w->run->textures[handle % KNOWN_TEXTURES];
    if (!handle || !world->texture ||
        (handle != known->handle && !world->texture(world->context, handle, &known->texture)))
      machine_fault(w, s, t, INTERPRETER_ILLEGAL_ADDRESS, "%#llx is not a texture object",
                    (unsigned long long)handle);
    known->handle = handle;
    uint32_t results[CHANNELS];
    sample(&(fetch){w, s, t, &known->texture, &known->readable, 0}, results);
    for (int c = 0; c < CHANNELS; c++) row_at(w, s->out[c])[t] = results[c];
  }
}

static uint8_t take_axes(decoder *d, bool *layered) {
  *layered = ptx_has_any(d->instruction, PTX_MOD_A1D, PTX_MOD_A2D);
  if (take(d, PTX_MOD_1D) || take(d, PTX_MOD_A1D)) return 1;
  if (take(d, PTX_MOD_2D) || take(d, PTX_MOD_A2D)) return 2;
  require(d, take(d, PTX_MOD_3D));
  return 3;
}

static uint32_t take_channel(decoder *d) {
  return take(d, PTX_MOD_R)   ? 0
         : take(d, PTX_MOD_G) ? 1
         : take(d, PTX_MOD_B) ? 2
                              : take(d, PTX_MOD_A) * 3;
}

// tex {r, g, b, a}, [handle, {[layer,] x, y, z}]. With no mipmaps, a level changes nothing.
void decode_texture(decoder *d) {
  const ptx_operand *where = operand_at(d, 1);
  expect_operands(d, 2 + take(d, PTX_MOD_LEVEL));
  bool layered;
  step s = {.run = read_texture, .origin = d->instruction, .count = take_axes(d, &layered)};
  s.source_type = d->instruction->types[1];
  s.layered = layered;
  s.channel = take_channel(d);
  require(d, ptx_type_bytes(d->type) == 4 && d->type != PTX_F16X2 && where->kind == PTX_LIST &&
                 where->count == 2 && where->elements[1].kind == PTX_VECTOR &&
                 where->elements[1].count >= (uint32_t)s.count + layered);
  if (d->unsupported) return;
  const ptx_operand *coordinates = where->elements[1].elements;
  s.in[0] = source_row(d, &where->elements[0], PTX_U64);
  for (uint32_t axis = 0; axis < s.count; axis++)
    s.in[1 + axis] = source_row(d, &coordinates[layered + axis], s.source_type);
  if (layered) s.in[1 + s.count] = source_row(d, &coordinates[0], PTX_U32);
  const ptx_operand *results = elements_of(d, operand_at(d, 0), CHANNELS);
  for (int c = 0; c < CHANNELS; c++) s.out[c] = target_row(d, &results[c]);
  emit_step(d, &s);
}
