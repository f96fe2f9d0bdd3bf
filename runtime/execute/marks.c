#include "runtime/execute/marks.h"

#include "runtime/base/process.h"
#include "runtime/base/settings.h"
#include "runtime/execute/account.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/order/hold.h"
#include "runtime/plan/cost.h"

static bool has_strangers;

// For the report. Only the devices know how many bytes they fetch, and each counts in pinned
// memory.
typedef struct {
  report_row *row;
  report_array array;
  uint64_t *bytes;
} tally;

static LIST(tally) tallies;

bool marks_are_possible(void) {
  return !has_strangers && settings.peer &&
         (!devices.speeds.measured || devices.speeds.has_peers) && !devices.node[devices.count - 1];
}

bool marks_can_reach(uint64_t set) {
  bool may_test = holds_have_ended(), can = true;
  EACH_DEVICE (device, set) {
    EACH_DEVICE (other, set) can = can && backend->can_reach(device, other, may_test);
  }
  has_strangers |= may_test && !can;
  return can;
}

static void count_fetched_bytes(void) {
  LIST_EACH (each, tallies)
    for (int device = 0; device < devices.count; device++) {
      uint64_t bytes = __atomic_exchange_n(&each->bytes[device], 0, __ATOMIC_RELAXED);
      bytes_moved.between_devices += bytes;
      each->row->bytes_between += bytes;
      each->array.bytes = bytes;
      report_count_array(each->row, each->array);
    }
}

// CUDA's own exit handlers, which come later, take pinned memory away.
static cudaError_t find_tally(report_row *row, report_array array, uint64_t **out) {
  int others = 0;
  LIST_EACH (each, tallies) {
    if (each->row != row) continue;
    if (each->array.address == array.address && each->array.size == array.size) *out = each->bytes;
    others++;
  }
  if (*out || !row || !report_is_wanted()) return cudaSuccess;
  if (array.address && others >= MOST_ARRAYS_IN_A_ROW)
    return find_tally(row, (report_array){0}, out);
  TRY(allocated(LIST_MAKE_ROOM(tallies)));
  TRY(backend->pin(MAX_DEVICES * sizeof **out, (void **)out));
  tallies.items[tallies.count++] = (tally){row, array, memset(*out, 0, MAX_DEVICES * sizeof **out)};
  if (tallies.count == 1) process_at_exit(count_fetched_bytes);
  return cudaSuccess;
}

static cudaError_t fetch(queue *q, const plan *p, const merge *m, const merge_scratch *scratch,
                         report_row *row) {
  uint64_t *tallied = NULL;
  TRY(find_tally(row, account_array(m->allocation), &tallied));
  const noted_range *range = plan_notes_of(p, m);
  mark_arguments arguments = {{0, m->bytes.width, m->bytes.width, 1, m->unit},
                              (m->bytes.offset - range->bytes.begin) / m->unit,
                              .own_place = (uint64_t)size_of(m->writers & (set_of(m->root) - 1))};
  pace_arguments pace = {0};
  EACH_DEVICE (writer, m->writers) {
    uint64_t *marks = &arguments.marks[arguments.count],
             *replica = &arguments.replicas[arguments.count++];
    TRY(allocation_address(scratch->allocation, writer, marks));
    TRY(allocation_address(m->allocation, writer, replica));
    *marks += scratch->notes + range->place;
    *replica += m->bytes.offset;
    TRY(hazards_await(allocation_hazards(scratch->allocation, writer), q, merge_notes(p, scratch),
                      false));
    TRY(hazards_await(allocation_hazards(m->allocation, writer), q, rect_hull(m->bytes),
                      writer == m->root));
  }
  uint64_t mark_bytes =
      (uint64_t)merge_mark_bytes(m) * (uint64_t)size_of(m->writers & ~set_of(m->root));
  bytes_moved.between_devices += mark_bytes;
  account_for_merge(row, m->allocation, mark_bytes);
  arguments.region.address = arguments.replicas[arguments.own_place];
  arguments.moved = tallied ? (uintptr_t)&tallied[m->root] : 0;
  TRY(builtin_launch(q, MERGE_MARKED, &arguments, sizeof arguments));
  EACH_DEVICE (writer, m->writers)
    TRY(builtin_note_transfer(q, &pace, m->root, writer, (uint64_t)merge_bytes_from_each(p, m)));
  return builtin_await_links(q, &pace);
}

static cudaError_t note_fetch(ticket done, const plan *p, const merge *m,
                              const merge_scratch *scratch) {
  EACH_DEVICE (writer, m->writers) {
    TRY(hazards_note(allocation_hazards(scratch->allocation, writer), done, merge_notes(p, scratch),
                     false));
    TRY(hazards_note(allocation_hazards(m->allocation, writer), done, rect_hull(m->bytes),
                     writer == m->root));
  }
  AUDIT(m->allocation, arrived, m->root, m->bytes);
  return cudaSuccess;
}

// Hazards are noted only at the end, or the roots might fetch one after another.
cudaError_t marks_merge(stream_op *op, const plan *p, const merge_scratch *scratch,
                        report_row *row) {
  ticket done[MAX_DEVICES] = {0};
  LIST_EACH (m, p->merges) {
    queue *q;
    if (m->kind != BY_MARKS || !has_several(m->writers)) continue;
    TRY(stream_op_queue(op, m->root, &q));
    TRY(fetch(q, p, m, scratch, row));
    done[m->root] = queue_issue(q);
  }
  LIST_EACH (m, p->merges) {
    if (m->kind == BY_MARKS && has_several(m->writers))
      TRY(note_fetch(done[m->root], p, m, scratch));
  }
  return cudaSuccess;
}

void marks_close(void) {
  count_fetched_bytes();
  LIST_EACH (each, tallies) backend->unpin(each->bytes);
  LIST_FREE(tallies);
  has_strangers = false;
}
