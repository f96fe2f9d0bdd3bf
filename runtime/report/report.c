#include "runtime/report/report.h"

#include "runtime/base/json.h"
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/report/figures.h"
#include "runtime/report/trace.h"

#include <errno.h>
#include <inttypes.h>

static double seconds_of(const report_row *row) {
  return report_seconds(row, false) + report_seconds(row, true);
}

static double share_of(const report_row *row) {
  double total = 0;
  LIST_EACH (other, figures.rows) total += seconds_of(*other);
  return total > 0 ? seconds_of(row) / total : 0;
}

static const char *axes_of(const report_row *row) {
  static const char *const names[] = {"", "x", "y", "xy", "z", "xz", "yz", "xyz"};
  return row->axes < sizeof names / sizeof *names ? names[row->axes] : "trips";
}

static const char *merge_of(const report_row *row) {
  static const char *const names[3][2] = {
      {"none", "reduce"}, {"compare", "both"}, {"marks", "both"}};
  return row->split ? names[row->marked ? 2 : row->compared][row->reduced] : "";
}

static void write_array(FILE *out, const report_array *array) {
  fputs("{\"file\": ", out);
  json_string(out, array->file);
  fprintf(out,
          ", \"line\": %d, \"size\": %" PRIu64 ", \"bytes_between_devices\": %" PRIu64
          ", \"disagrees_with\": ",
          array->line, array->size, array->bytes);
  json_string(out, array->disputes > 1 ? array->rival->name : NULL);
  fputc('}', out);
}

static void write_row(FILE *out, const report_row *row, const report_totals *totals) {
  fputs("{\"name\": ", out);
  json_string(out, row->name);
  fprintf(out, ", \"launches\": %" PRIu64 ", \"split\": %" PRIu64 ", \"why_not\": ", row->launches,
          row->split);
  json_string(out, report_why_not(row));
  if (totals->why_interpreted) {
    fputs(", \"why_interpreted\": ", out);
    json_string(out, totals->why_interpreted(row->symbol));
  }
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
  fprintf(out, ", \"bytes_between_devices\": %" PRIu64 ", \"arrays\": [", row->bytes_between);
  LIST_EACH (array, row->arrays) {
    fputs(array == row->arrays.items ? "\n   " : ",\n   ", out);
    write_array(out, array);
  }
  fputs("]}", out);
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
  LIST_EACH (row, figures.rows) {
    fputs(row == figures.rows.items ? "\n  " : ",\n  ", out);
    write_row(out, *row, totals);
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
  fputs(",\n \"seconds\": {\"transfers\": ", out);
  json_number(out, figures.transfer_seconds / totals->devices);
  fputs(", \"host\": ", out);
  json_number(out, figures.host_seconds);
  fputc('}', out);
  write_speeds(out, totals);
  totals->write_more(out);
  fputs(",\n \"advice\": ", out);
  json_string(out, advice);
  fputs("}\n", out);
}

static void write_line(FILE *out, const report_row *row, const report_totals *totals) {
  const char *why_interpreted =
      totals->why_interpreted ? totals->why_interpreted(row->symbol) : NULL;
  int indent =
      fprintf(out, "%9" PRIu64 " %9" PRIu64 " %4.0f%% %4s %7s %9.2f  ", row->launches, row->split,
              100 * share_of(row), axes_of(row), merge_of(row), (double)row->bytes_between / MIB);
  fputs(row->name, out);
  if (row->file) fprintf(out, " at %s:%d", row->file, row->line);
  if (report_why_not(row)) fprintf(out, "\n%*s  not split: %s", indent, "", row->why_not);
  if (why_interpreted) fprintf(out, "\n%*s  interpreted: %s", indent, "", why_interpreted);
  LIST_EACH (array, row->arrays) {
    char name[300];
    if (array->bytes < greater(row->bytes_between / 10, MIB / 100)) continue;
    report_describe_array(name, sizeof name, array);
    fprintf(out, "\n%*.2f    of %s", indent - 2, (double)array->bytes / MIB, name);
    if (array->disputes > 1) fprintf(out, ", which %s cuts another way", array->rival->name);
  }
  fputc('\n', out);
}

static void write_table(FILE *out, const report_totals *totals, const char *advice) {
  fprintf(out, "cu2mgpu: %d device%s\n launches     split  time axis   merge MiB moved  kernel\n",
          totals->devices, totals->devices == 1 ? "" : "s");
  LIST_EACH (row, figures.rows) write_line(out, *row, totals);
  traffic moved = totals->moved;
  fprintf(out, "moved: %.2f MiB to devices, %.2f MiB to the host, %.2f MiB between devices\n",
          (double)moved.host_to_device / MIB, (double)moved.device_to_host / MIB,
          (double)moved.between_devices / MIB);
  if (moved.for_checks)
    fprintf(out, "and %.2f MiB between devices to check splits\n", (double)moved.for_checks / MIB);
  fprintf(out, "transfers between devices: %.3f s on each\n",
          figures.transfer_seconds / totals->devices);
  fprintf(out, "on the host, to plan and queue: %.3f s\n", figures.host_seconds);
  fputs("peak MiB on each device:", out);
  for (int device = 0; device < totals->devices; device++)
    fprintf(out, " %" PRIu64, totals->peak_bytes[device] / MIB);
  fprintf(out, "\n%s\n", advice);
}

void report_write(const report_totals *totals) {
  char advice[1000];
  advise(advice, sizeof advice, &figures.rows, totals->devices, totals->link_bytes_per_second);
  trace_flush();
  if (settings.report_table) write_table(stderr, totals, advice);
  if (!settings.report_path) return;
  FILE *out = fopen(settings.report_path, "w");
  if (out) write_json(out, totals, advice);
  if (!out || fclose(out) != 0)
    notice("cannot write MGPU_REPORT's file %s: %s", settings.report_path, strerror(errno));
}
