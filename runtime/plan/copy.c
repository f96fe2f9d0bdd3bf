#include "runtime/plan/copy.h"
#include "runtime/plan/shares.h"

// A rectangle of a copy that one device takes part in: `rows` of its rows, `row_step` apart, from
// `column` on. A copy of one row has rectangles whose rows are `stride` bytes apart instead.
typedef struct {
  int device;
  uint64_t row, column, width, rows, row_step, stride;
} piece;

typedef LIST(piece) piece_list;

// Past this many pieces, a copy within device memory first brings its source to one device.
enum { MAX_LOCAL_PIECES = 256 };

byte_range plan_slab(const allocation *a, int index, int count) {
  uint64_t each = a->size / (uint64_t)count;
  return (byte_range){round_down(each * (uint64_t)index, 256),
                      index + 1 < count ? round_down(each * (uint64_t)(index + 1), 256) : a->size};
}

static bool first_homes(bytemap *out, const machine *on, const allocation *a, int count) {
  double shares[MAX_DEVICES], before = 0;
  bool differ = shares_of(on, count, shares);
  for (int device = 0; device < count; before += shares[device++]) {
    byte_range slab = plan_slab(a, device, count);
    if (differ) slab = (byte_range){round_down((uint64_t)(before * (double)a->size), 256), a->size};
    if (!bytemap_set(out, slab, set_of(device))) return false;
  }
  return true;
}

bool plan_homes(bytemap *out, const machine *on, const allocation *a, const bytemap *bytes,
                int homes) {
  bytemap first = {0}, holders = {0};
  bool known = is_mirrored(a) && first_homes(&first, on, a, homes) &&
               bytemap_intersect(&first, &first, bytes) &&
               bytemap_intersect(&holders, &a->holders, bytes) && sets_lowest(&holders, &holders) &&
               sets_override(out, &first, &holders);
  bytemap_free(&first);
  bytemap_free(&holders);
  return known || sets_label(out, bytes, set_of(0));
}

// Adds the pieces for contiguous bytes of a side: a ragged first row, whole rows, a ragged last.
static bool add_run(piece_list *pieces, int device, byte_rect side, uint64_t offset,
                    uint64_t length) {
  while (length) {
    uint64_t row = (offset - side.offset) / side.pitch,
             column = (offset - side.offset) % side.pitch;
    uint64_t width = lesser(length, side.width - column);
    uint64_t rows = width == side.width ? length / width : 1;
    if (!LIST_ADD(*pieces, (piece){device, row, column, width, rows, 1, 0})) return false;
    offset += width * rows;
    length -= width * rows;
  }
  return true;
}

static bool add_rect(piece_list *pieces, int device, byte_rect side, byte_rect r) {
  uint64_t row = (r.offset - side.offset) / side.pitch,
           column = (r.offset - side.offset) % side.pitch;
  if (side.rows == 1)
    return LIST_ADD(*pieces, (piece){device, 0, column, r.width, r.rows, 0, r.pitch});
  if (r.pitch % side.pitch == 0 && column + r.width <= side.width)
    return LIST_ADD(*pieces,
                    (piece){device, row, column, r.width, r.rows, r.pitch / side.pitch, 0});
  for (uint64_t i = 0; i < r.rows; i++)
    if (!add_run(pieces, device, side, r.offset + i * r.pitch, r.width)) return false;
  return true;
}

static place place_of(const copy_side *s, const piece *p) {
  int device = !s->allocation ? HOST : is_mirrored(s->allocation) ? p->device : 0;
  return (place){s->allocation, device, s->bytes.offset + p->row * s->bytes.pitch + p->column,
                 p->rows == 1 ? p->width : p->row_step * s->bytes.pitch + p->stride};
}

static bool add_piece(plan *p, const copy_side *to, const copy_side *from, const piece *each) {
  p->devices |= set_of(each->device);
  return LIST_ADD(p->copies,
                  (copy_part){place_of(to, each), from ? place_of(from, each) : (place){0},
                              each->width, each->rows});
}

// `devices_of` gives each byte of the side that `leads` one device.
static bool add_pieces(plan *p, const copy_side *to, const copy_side *from, const copy_side *leads,
                       const bytemap *devices_of) {
  piece_list pieces = {0};
  bool done = true;
  for (bytemap_cursor at = {.map = devices_of}; done && bytemap_next(&at);)
    done = add_rect(&pieces, lowest_of(at.value), leads->bytes, at.rect);
  LIST_EACH (each, pieces) done = done && add_piece(p, to, from, each);
  LIST_FREE(pieces);
  return done;
}

// Each side has a use of its own, so that the source is mirrored first even within one allocation.
static plan_use *add_use(plan *p, const copy_side *s) {
  bool added = LIST_ADD(p->uses, (plan_use){.allocation = s->allocation});
  return added ? &p->uses.items[p->uses.count - 1] : NULL;
}

static bool add_side(plan *p, const copy_side *s, bool is_source, bool on_first) {
  plan_use *use = add_use(p, s);
  return use && bytemap_from_rect(&use->users, s->bytes, set_of(0)) &&
         (on_first || plan_homes(&use->users, p->machine, s->allocation, &use->users, s->homes)) &&
         bytemap_copy(is_source ? &use->wanted : &use->owners, &use->users);
}

static bool add_destinations(plan *p, const copy_side *to) {
  plan_use *use = add_use(p, to);
  bytemap one = {0};
  bool done = use && p->copies.count <= MAX_LOCAL_PIECES;
  LIST_EACH (c, p->copies) {
    done = done &&
           bytemap_from_rect(&one, (byte_rect){c->to.offset, c->width, c->to.pitch, c->rows},
                             set_of(c->to.device)) &&
           bytemap_unite(&use->owners, &use->owners, &one);
  }
  bytemap_free(&one);
  return done && bytemap_copy(&use->users, &use->owners);
}

// All its pieces are single rows.
static bool plan_upload_twice(plan *p, const copy_side *to, const copy_side *from) {
  bytemap elsewhere = {0};
  bool done = plan_copy_on_first(p, to, from);
  plan_use *use = p->uses.items;
  done = done && plan_homes(&elsewhere, p->machine, to->allocation, &use->users, to->homes) &&
         sets_select(&elsewhere, &elsewhere, ~set_of(0)) &&
         add_pieces(p, to, from, to, &elsewhere) &&
         bytemap_unite(&use->users, &use->users, &elsewhere) &&
         bytemap_copy(&use->owners, &use->users);
  bytemap_free(&elsewhere);
  return done;
}

bool plan_copy(plan *p, const copy_side *to, const copy_side *from) {
  const copy_side *leads = from->allocation ? from : to;
  if (leads->also_on_first) return plan_upload_twice(p, to, from);
  return add_side(p, leads, leads == from, false) &&
         add_pieces(p, to, from, leads, &p->uses.items[0].users) &&
         (leads == to || !to->allocation || add_destinations(p, to));
}

bool plan_fill(plan *p, const copy_side *to, uint8_t value) {
  plan_use *use = add_use(p, to);
  return use && bytemap_from_rect(&use->filled, to->bytes, 1 + (uint64_t)value) &&
         bytemap_intersect(&use->owners, &to->allocation->holders, &use->filled) &&
         sets_lowest(&use->owners, &use->owners) && bytemap_copy(&use->users, &use->owners) &&
         add_pieces(p, to, NULL, to, &use->owners);
}

bool plan_copy_on_first(plan *p, const copy_side *to, const copy_side *from) {
  return (!from || !from->allocation || add_side(p, from, true, true)) &&
         (!to->allocation || add_side(p, to, false, true)) &&
         add_piece(p, to, from, &(piece){0, 0, 0, to->bytes.width, to->bytes.rows, 1, 0});
}
