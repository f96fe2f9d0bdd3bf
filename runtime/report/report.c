#include "runtime/report/report.h"

#include "runtime/base/json.h"
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/report/trace.h"

#include <errno.h>
#include <inttypes.h>

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

static report_rows rows;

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
  char *readable = readable_name(name);
  if (!row || !readable || !LIST_ADD(rows, row)) {
    free(row);
    free(readable);
    return NULL;
  }
  row->name = readable;
  return row;
}

void report_count(report_row *row, const reason *why_not, const char *file, int line) {
  row->launches++;
  row->split += !why_not;
  if (why_not && why_not != row->reason_seen) {
    snprintf(row->why_not, sizeof row->why_not, "%s", (row->reason_seen = why_not)->text);
    row->remedy =
        why_not->id == WHY_NO_GAIN ? why_not->advice : "`cu2mgpu explain` shows what to change.";
  }
  if (file && !row->file) {
    row->file = strdup(file);
    row->line = line;
  }
}

double *report_add_work(report_row *row, bool split, double work) {
  enum { ALWAYS_TIMED = 8, TIMED_EVERY = 61 };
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

static double seconds_of(const report_row *row) {
  return report_seconds(row, false) + report_seconds(row, true);
}

static double share_of(const report_row *row) {
  double total = 0;
  LIST_EACH (other, rows) total += seconds_of(*other);
  return total > 0 ? seconds_of(row) / total : 0;
}

static const char *axes_of(const report_row *row) {
  static const char *const names[] = {"", "x", "y", "xy", "z", "xz", "yz", "xyz"};
  return row->axes < sizeof names / sizeof *names ? names[row->axes] : "trips";
}

static const char *merge_of(const report_row *row) {
  static const char *const names[2][2] = {{"none", "reduce"}, {"compare", "both"}};
  return row->split ? names[row->compared][row->reduced] : "";
}

static void write_row(FILE *out, const report_row *row) {
  fputs("{\"name\": ", out);
  json_string(out, row->name);
  fprintf(out, ", \"launches\": %" PRIu64 ", \"split\": %" PRIu64 ", \"why_not\": ", row->launches,
          row->split);
  json_string(out, row->why_not);
  fputs(", \"file\": ", out);
  json_string(out, row->file);
  fprintf(out, ", \"line\": %d, \"seconds\": ", row->line);
  json_number(out, seconds_of(row));
  fputs(", \"share\": ", out);
  json_number(out, share_of(row));
  fputs(", \"axis\": ", out);
  json_string(out, axes_of(row));
  fputs(", \"merge\": ", out);
  json_string(out, merge_of(row));
  fprintf(out, ", \"bytes_between_devices\": %" PRIu64 "}", row->bytes_between);
}

static void write_speeds(FILE *out, const report_totals *totals) {
  if (totals->cpu_instructions) {
    fprintf(out,
            ",\n \"cpu\": {\"instructions\": %" PRIu64 ", \"seconds\": ", totals->cpu_instructions);
    json_number(out, totals->cpu_seconds);
    fputc('}', out);
  }
  if (totals->link_was_measured)
    fprintf(out, ",\n \"links\": {\"bytes_per_second\": %.0f, \"peer\": %s}",
            totals->link_bytes_per_second, totals->link_is_peer ? "true" : "false");
}

static void write_json(FILE *out, const report_totals *totals, const char *advice) {
  fprintf(out, "{\"devices\": %d,\n \"kernels\": [", totals->devices);
  LIST_EACH (row, rows) {
    fputs(row == rows.items ? "\n  " : ",\n  ", out);
    write_row(out, *row);
  }
  traffic moved = totals->moved;
  fprintf(out,
          "],\n \"bytes\": {\"host_to_device\": %" PRIu64 ", \"device_to_host\": %" PRIu64
          ", \"between_devices\": %" PRIu64 ", \"for_checks\": %" PRIu64
          "},\n \"peak_device_bytes\": [",
          moved.host_to_device, moved.device_to_host, moved.between_devices, moved.for_checks);
  for (int device = 0; device < totals->devices; device++)
    fprintf(out, "%s%" PRIu64, device ? ", " : "", totals->peak_bytes[device]);
  fputc(']', out);
  write_speeds(out, totals);
  totals->write_more(out);
  fputs(",\n \"advice\": ", out);
  json_string(out, advice);
  fputs("}\n", out);
}

static void write_line(FILE *out, const report_row *row) {
  int indent =
      fprintf(out, "%9" PRIu64 " %9" PRIu64 " %4.0f%% %4s %7s %9.2f  ", row->launches, row->split,
              100 * share_of(row), axes_of(row), merge_of(row), (double)row->bytes_between / MIB);
  fputs(row->name, out);
  if (row->file) fprintf(out, " at %s:%d", row->file, row->line);
  if (row->why_not[0]) fprintf(out, "\n%*s  not split: %s", indent, "", row->why_not);
  fputc('\n', out);
}

static void write_table(FILE *out, const report_totals *totals, const char *advice) {
  fprintf(out, "cu2mgpu: %d device%s\n launches     split  time axis   merge MiB moved  kernel\n",
          totals->devices, totals->devices == 1 ? "" : "s");
  LIST_EACH (row, rows) write_line(out, *row);
  traffic moved = totals->moved;
  fprintf(out, "moved: %.2f MiB to devices, %.2f MiB to the host, %.2f MiB between devices\n",
          (double)moved.host_to_device / MIB, (double)moved.device_to_host / MIB,
          (double)moved.between_devices / MIB);
  if (moved.for_checks)
    fprintf(out, "and %.2f MiB between devices to check splits\n", (double)moved.for_checks / MIB);
  fputs("peak MiB on each device:", out);
  for (int device = 0; device < totals->devices; device++)
    fprintf(out, " %" PRIu64, totals->peak_bytes[device] / MIB);
  fprintf(out, "\n%s\n", advice);
}

void report_write(const report_totals *totals) {
  char advice[600];
  advise(advice, sizeof advice, &rows, totals->devices, totals->link_bytes_per_second);
  trace_flush();
  if (settings.report_table) write_table(stderr, totals, advice);
  if (!settings.report_path) return;
  FILE *out = fopen(settings.report_path, "w");
  if (out) write_json(out, totals, advice);
  if (!out || fclose(out) != 0)
    notice("cannot write MGPU_REPORT's file %s: %s", settings.report_path, strerror(errno));
}
