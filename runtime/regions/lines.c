#include "runtime/regions/lines.h"

#include "runtime/base/list.h"
#include "runtime/base/numbers.h"

// Each run costs the host a copy at every launch. Between these counts, gaps are closed only while
// that does not double the bytes.
enum { FEW_RUNS = 64, MOST_RUNS = 1024 };

typedef LIST(byte_range) run_list;

static bool list_runs(run_list *runs, const line_flags *lines, uint8_t flag) {
  uint64_t length = UINT64_C(1) << lines->shift, end = lines->bytes.end;
  const uint8_t *next = lines->flags;
  for (uint64_t at = lines->bytes.begin; at < end; at += length) {
    if (!(*next++ & flag)) continue;
    if (runs->count && runs->items[runs->count - 1].end == at)
      runs->items[runs->count - 1].end = lesser(at + length, end);
    else if (!LIST_ADD(*runs, (byte_range){at, lesser(at + length, end)}))
      return false;
  }
  return true;
}

static uint64_t bytes_with_gaps(const run_list *runs, uint64_t longest) {
  uint64_t bytes = 0;
  LIST_EACH (each, *runs) {
    uint64_t gap = each > runs->items ? each->begin - each[-1].end : 0;
    bytes += each->end - each->begin + (gap <= longest ? gap : 0);
  }
  return bytes;
}

static void close_gaps(run_list *runs, uint64_t longest) {
  byte_range *last = runs->items;
  LIST_EACH (each, *runs) {
    if (each->begin > last->end + longest) *++last = *each;
    last->end = each->end;
  }
  runs->count = (size_t)(last - runs->items) + 1;
}

bool lines_to_bytes(bytemap *out, const line_flags *lines, uint8_t flag) {
  run_list runs = {0};
  bool done = list_runs(&runs, lines, flag);
  uint64_t touched = bytes_with_gaps(&runs, 0);
  for (uint64_t gap = UINT64_C(1) << lines->shift; runs.count > FEW_RUNS; gap *= 2) {
    if (runs.count <= MOST_RUNS && bytes_with_gaps(&runs, gap) > 2 * touched) break;
    close_gaps(&runs, gap);
  }
  done = done && bytemap_from_ranges(out, runs.items, runs.count);
  LIST_FREE(runs);
  return done;
}
