#include "driver/predict/results.h"

#include "driver/files.h"
#include "runtime/base/json.h"

#include <inttypes.h>

static double seconds_of(const results *all, const prediction *p) {
  return all->outside + p->seconds;
}

static double speed_up_of(const results *all, const prediction *p) {
  return seconds_of(all, &all->one) / seconds_of(all, p);
}

static void print_machine(const results *all, const machine_result *m) {
  const prediction *p = &m->predicted;
  printf("%4d  %-10s %10.6f s %8.2fx %12.2f MiB\n", m->gpus, m->link, seconds_of(all, p),
         speed_up_of(all, p), (double)p->bytes_between_devices / MIB);
  for (const loss *l = p->losses; l < p->losses + LOSSES_NAMED && l->seconds > 0; l++) {
    printf("%27.6f s lost: ", l->seconds);
    if (*l->file) printf("%s:%d: ", l->file, l->line);
    puts(l->cause);
  }
}

void results_print(const results *all) {
  const record *r = all->record;
  printf("\nA prediction, not a measurement: from one run on MGPU_DEVICES=%s.\n", all->device);
  if (r->is_interpreted)
    puts("That is a CPU device, so kernel times are estimated, for an H100, from instructions and "
         "bytes.");
  else
    printf("Each GPU is taken to be like that %s.\n",
           r->machine.are_lanes ? "lane, and to share its bus" : "one");
  if (r->why_off) printf("No GPUs can help it: %s.\n", r->why_off);
  printf("On one GPU the process takes %.6f s, of which %.6f s are its own on the host.\n\n",
         seconds_of(all, &all->one), all->outside + all->one.host_seconds);
  puts("GPUs  link               time  speed-up  between devices");
  EACH(m, all->machines) print_machine(all, m);
}

static void write_number(FILE *out, const char *name, double number) {
  fprintf(out, "\"%s\": ", name);
  json_number(out, number);
  fputs(", ", out);
}

static void write_machine(FILE *out, const results *all, const machine_result *m) {
  const prediction *p = &m->predicted;
  fprintf(out, "\n  {\"gpus\": %d, \"link\": ", m->gpus);
  json_string(out, m->link);
  fputs(", ", out);
  write_number(out, "seconds", seconds_of(all, p));
  write_number(out, "speed_up", speed_up_of(all, p));
  fprintf(out, "\"bytes_between_devices\": %" PRIu64 ", \"losses\": [", p->bytes_between_devices);
  for (const loss *l = p->losses; l < p->losses + LOSSES_NAMED && l->seconds > 0; l++) {
    fputs(l == p->losses ? "\n   {" : ",\n   {", out);
    write_number(out, "seconds", l->seconds);
    fputs("\"cause\": ", out);
    json_string(out, l->cause);
    fputs(", \"file\": ", out);
    json_string(out, l->file);
    fprintf(out, ", \"line\": %d}", l->line);
  }
  fputs("]}", out);
}

const char *results_write_json(arena *memory, const results *all, const char *path) {
  text contents = {0};
  FILE *out = open_memstream(&contents.at, &contents.count);
  if (!out) return "out of memory";
  fprintf(out, "{\"prediction\": true, \"kernel_times\": \"%s\", ",
          all->record->is_interpreted ? "estimated" : "measured");
  write_number(out, "seconds_on_one", seconds_of(all, &all->one));
  write_number(out, "host_seconds", all->outside + all->one.host_seconds);
  fputs("\"machines\": [", out);
  EACH(m, all->machines) {
    if (m != all->machines.at) fputc(',', out);
    write_machine(out, all, m);
  }
  fputs("]}\n", out);
  const char *problem =
      fclose(out) ? "out of memory" : write_file(memory, (output_file){path, contents});
  free(contents.at);
  return problem;
}
