#include "runtime/launch/report.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/cluster/cluster.h"
#include "runtime/memory/move.h"
#include "runtime/memory/window.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

static LIST(report_row *) rows;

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

void report_count(report_row *row, const char *why_not, const char *file, int line) {
  row->launches++;
  row->split += !why_not;
  if (why_not && why_not != row->reason_seen)
    snprintf(row->why_not, sizeof row->why_not, "%s", row->reason_seen = why_not);
  if (file && !row->file) {
    row->file = strdup(file);
    row->line = line;
  }
}

// The length of the UTF-8 sequence at `text`, or 0 if there is none.
static int utf8_length(const unsigned char *text) {
  int length = *text >= 0xF5 ? 0 : *text >= 0xF0 ? 4 : *text >= 0xE0 ? 3 : *text >= 0xC2 ? 2 : 0;
  for (int i = 1; i < length; i++)
    if ((text[i] & 0xC0) != 0x80) return 0;
  return length;
}

// Bytes that are not UTF-8 are taken for Latin-1.
static void write_string(FILE *out, const char *text) {
  if (!text || !*text) {
    fputs("null", out);
    return;
  }
  fputc('"', out);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    int length = utf8_length(at);
    if (length) {
      fwrite(at, 1, (size_t)length, out);
      at += length - 1;
    } else if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\') {
      fprintf(out, "\\u%04x", *at);
    } else {
      fputc(*at, out);
    }
  }
  fputc('"', out);
}

static void write_row(FILE *out, const report_row *row) {
  fputs("{\"name\": ", out);
  write_string(out, row->name);
  fprintf(out, ", \"launches\": %" PRIu64 ", \"split\": %" PRIu64 ", \"why_not\": ", row->launches,
          row->split);
  write_string(out, row->why_not);
  fputs(", \"file\": ", out);
  write_string(out, row->file);
  fprintf(out, ", \"line\": %d}", row->line);
}

static void write_json(FILE *out, int device_count) {
  fprintf(out, "{\"devices\": %d,\n \"kernels\": [", device_count);
  LIST_EACH (row, rows) {
    fputs(row == rows.items ? "\n  " : ",\n  ", out);
    write_row(out, *row);
  }
  traffic moved = move_totals();
  fprintf(out,
          "],\n \"bytes\": {\"host_to_device\": %" PRIu64 ", \"device_to_host\": %" PRIu64
          ", \"between_devices\": %" PRIu64 "},\n \"peak_device_bytes\": [",
          moved.host_to_device, moved.device_to_host, moved.between_devices);
  for (int device = 0; device < device_count; device++)
    fprintf(out, "%s%" PRIu64, device ? ", " : "", window_peak(device));
  fputc(']', out);
  uint64_t instructions;
  double seconds;
  cpu_totals(&instructions, &seconds);
  uint64_t microseconds = (uint64_t)(1e6 * seconds); // %f would follow the program's locale
  if (instructions)
    fprintf(out, ",\n \"cpu\": {\"instructions\": %" PRIu64 ", \"seconds\": %" PRIu64 "e-6}",
            instructions, microseconds);
  cluster_write_report(out);
  fputs("}\n", out);
}

static void write_table(FILE *out, int device_count) {
  fprintf(out, "cu2mgpu: %d device%s\n%10s %10s  kernel\n", device_count,
          device_count == 1 ? "" : "s", "launches", "split");
  LIST_EACH (each, rows) {
    const report_row *row = *each;
    fprintf(out, "%10" PRIu64 " %10" PRIu64 "  %s\n", row->launches, row->split, row->name);
    if (row->why_not[0]) fprintf(out, "%23s  not split: %s\n", "", row->why_not);
  }
  traffic moved = move_totals();
  fprintf(out, "moved: %.2f MiB to devices, %.2f MiB to the host, %.2f MiB between devices\n",
          (double)moved.host_to_device / MIB, (double)moved.device_to_host / MIB,
          (double)moved.between_devices / MIB);
  fputs("peak MiB on each device:", out);
  for (int device = 0; device < device_count; device++)
    fprintf(out, " %" PRIu64, window_peak(device) / MIB);
  fputc('\n', out);
}

void report_write(int device_count) {
  if (settings.report_table) write_table(stderr, device_count);
  if (!settings.report_path) return;
  FILE *out = fopen(settings.report_path, "w");
  if (out) write_json(out, device_count);
  if (!out || fclose(out) != 0)
    notice("cannot write MGPU_REPORT's file %s: %s", settings.report_path, strerror(errno));
}
