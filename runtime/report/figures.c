// Gathers the figures that report.c writes.
#include "runtime/report/figures.h"

#include "runtime/base/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

enum { ALWAYS_TIMED = 8, TIMED_EVERY = 61 };

report_figures figures;

static void remove_text(char *name, const char *text, size_t kept) {
  char *at = strstr(name, text);
  if (at) memmove(at + kept, at + strlen(text) - 1, strlen(at + strlen(text) - 1) + 1);
}

// Without the parameter that the translator added.
static char *readable_name(const char *name) {
  int status;
  char *readable = strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, &status) : NULL;
  if (!readable) return strdup(name);
  remove_text(readable, ", mgpu_part)", 0);
  remove_text(readable, "(mgpu_part)", 1);
  return readable;
}

report_row *report_add(const char *name) {
  report_row *row = calloc(1, sizeof *row);
  char *readable = readable_name(name), *symbol = strdup(name);
  if (!row || !readable || !symbol || !LIST_ADD(figures.rows, row)) {
    free(row);
    free(symbol);
    free(readable);
    return NULL;
  }
  row->name = readable;
  row->symbol = symbol;
  return row;
}

void report_count(report_row *row, const reason *why_not, const char *file, int line) {
  row->launches++;
  row->split += !why_not;
  if (why_not) row->longest_streak = greater(row->longest_streak, row->streak);
  row->streak = why_not ? 0 : row->streak + 1;
  if (why_not && why_not != row->reason_seen) {
    snprintf(row->why_not, sizeof row->why_not, "%s", (row->reason_seen = why_not)->text);
    row->remedy = why_not->id == WHY_NO_GAIN || why_not->id == WHY_AT_HOME
                      ? why_not->advice
                      : "`cu2mgpu explain` shows what to change.";
  }
  if (file && !row->file) {
    row->file = strdup(file);
    row->line = line;
  }
}

double *report_add_work(report_row *row, bool split, double work) {
  uint64_t run = row->runs++;
  row->work[split] += work;
  if (run >= ALWAYS_TIMED && run % TIMED_EVERY && row->timed_work[split] > 0 &&
      !settings.trace_path)
    return NULL;
  row->timed_work[split] += work;
  return &row->timed_seconds[split];
}

bool report_is_wanted(void) {
  return settings.report_table || settings.report_path;
}

double report_seconds(const report_row *row, bool split) {
  return row->timed_work[split] > 0
             ? row->work[split] * row->timed_seconds[split] / row->timed_work[split]
             : 0;
}

const char *report_why_not(const report_row *row) {
  return row->why_not[0] && row->streak <= greater(row->longest_streak, 1) ? row->why_not : NULL;
}

void report_count_array(report_row *row, report_array moved) {
  report_array *known = NULL;
  if (!moved.address || !moved.bytes) return;
  LIST_EACH (each, row->arrays) {
    if (each->address == moved.address && each->size == moved.size) known = each;
  }
  moved.disputes = moved.rival != NULL;
  if (!known) {
    if (row->arrays.count < MOST_ARRAYS_IN_A_ROW) (void)LIST_ADD(row->arrays, moved);
    return;
  }
  known->bytes += moved.bytes;
  known->disputes += moved.disputes;
  if (moved.rival) known->rival = moved.rival;
}

const report_array *report_dispute(const report_row *row) {
  const report_array *largest = NULL;
  LIST_EACH (array, row->arrays) {
    if (array->disputes > 1 && (!largest || array->bytes > largest->bytes)) largest = array;
  }
  return largest;
}

void report_describe_array(char *text, size_t size, const report_array *array) {
  int length = snprintf(text, size, "the array of %.2f MiB", (double)array->size / MIB);
  if (array->file)
    snprintf(text + length, size - (size_t)length, " from %s:%d", array->file, array->line);
}

const char *report_keep(const char *file) {
  static LIST(char *) kept;
  LIST_EACH (each, kept) {
    if (strcmp(*each, file) == 0) return *each;
  }
  char *copy = strdup(file);
  if (copy && LIST_ADD(kept, copy)) return copy;
  free(copy);
  return NULL;
}

// Timing a small one would take longer than making it, so few of those stand for the rest.
double *report_add_transfer(uint64_t bytes, double *weight) {
  static uint64_t small;
  bool is_sampled = bytes < 4 * MIB && !settings.trace_path && small++ >= TIMED_EVERY;
  *weight = is_sampled ? TIMED_EVERY : 1;
  return report_is_wanted() && !(is_sampled && small % TIMED_EVERY) ? &figures.transfer_seconds
                                                                    : NULL;
}

void report_add_host_time(double seconds) {
  figures.host_seconds += seconds;
}
