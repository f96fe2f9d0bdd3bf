// Walking through a bytemap, rectangle by rectangle.
#include "runtime/regions/band.h"

// A span gives up to three rectangles: the row that the band's beginning cuts, the whole rows, and
// the row that its end cuts.
enum { CUT_HEAD, WHOLE_ROWS, CUT_TAIL, PIECES };

static byte_rect one_row(uint64_t offset, uint64_t width) {
  return (byte_rect){offset, width, width, width ? 1 : 0};
}

// The result has no rows if there is no such piece. A run that wraps belongs to the last span.
static byte_rect piece_of_span(byte_range range, const pattern *own, size_t index, size_t piece) {
  bool wraps = pattern_wraps(own);
  if (!own->spans[index].value || (wraps && index == 0)) return (byte_rect){0};
  uint64_t period = own->period, phase = index ? own->spans[index - 1].end : 0;
  uint64_t width = own->spans[index].end - phase;
  if (wraps && index == own->count - 1) width += own->spans[0].end;

  // A repeating band is at least two periods long, so it holds a whole row.
  uint64_t first = range.begin + (phase + period - range.begin % period) % period;
  uint64_t gap = period - width, rows = (range.end - first + gap) / period;
  switch (piece) {
  case CUT_HEAD: return one_row(range.begin, greater(first - range.begin, gap) - gap);
  case WHOLE_ROWS: return (byte_rect){first, width, rows == 1 ? width : period, rows};
  default: {
    uint64_t tail = lesser(first + rows * period, range.end);
    return one_row(tail, range.end - tail);
  }
  }
}

typedef enum { EXACTLY, BY_COVERS, BY_AMOUNTS } manner;

// A rectangle of the plane is visited plane by plane, or row by row through all planes.
static bool next_in_stack(bytemap_cursor *at, byte_range range, const pattern *stack, manner how) {
  bytemap plane = plane_of(stack);
  bytemap_cursor inner = {.map = &plane, .band = at->plane_band, .step = at->step};
  if (!bytemap_next(&inner)) return false;
  uint64_t planes = range_length(range) / stack->period;
  byte_rect r = inner.rect;
  r.offset += range.begin;
  at->value = inner.value;
  if (how == BY_AMOUNTS)
    at->rect = one_row(0, planes * rect_bytes(r));
  else if (how == BY_COVERS)
    at->rect = (byte_rect){r.offset, range_length(rect_hull(r)), stack->period, planes};
  else if (r.rows <= planes)
    at->rect = (byte_rect){r.offset + at->copy * r.pitch, r.width, stack->period, planes};
  else
    at->rect = (byte_rect){r.offset + at->copy * stack->period, r.width, r.pitch, r.rows};
  if (how == EXACTLY && ++at->copy < lesser(r.rows, planes)) return true;
  at->copy = 0;
  at->plane_band = inner.band;
  at->step = inner.step;
  return true;
}

static bool next_in_pattern(bytemap_cursor *at, byte_range range, const pattern *own) {
  while (at->step < own->count * PIECES) {
    size_t index = at->step / PIECES, piece = at->step % PIECES;
    at->step++;
    at->rect = piece_of_span(range, own, index, piece);
    at->value = own->spans[index].value;
    if (at->rect.rows) return true;
  }
  return false;
}

static bool next(bytemap_cursor *at, manner how) {
  for (; at->band < at->map->count; at->band++, at->step = at->plane_band = 0) {
    byte_range range = at->map->bands[at->band].range;
    pattern own = pattern_in_map(at->map, at->band);
    if (!own.period) {
      at->rect = one_row(range.begin, range_length(range));
      at->value = own.value;
      at->band++;
      return true;
    }
    if (is_stack(&own) ? next_in_stack(at, range, &own, how) : next_in_pattern(at, range, &own))
      return true;
  }
  return false;
}

bool bytemap_next(bytemap_cursor *at) {
  return next(at, EXACTLY);
}

bool bytemap_next_cover(bytemap_cursor *at) {
  return next(at, BY_COVERS);
}

bool bytemap_next_amount(bytemap_cursor *at) {
  return next(at, BY_AMOUNTS);
}
