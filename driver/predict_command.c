// cu2mgpu predict [options] -- ./app ARGUMENT...: runs it once on one device, and then on models.
#include "driver/commands.h"
#include "driver/devices.h"
#include "driver/files.h"
#include "driver/predict/machines.h"
#include "driver/predict/results.h"
#include "driver/process.h"
#include "runtime/base/clock.h"

#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  ARRAY(int) gpus;
  ARRAY(link_kind) links;
  const char *json;
  strings command;
} question;

static int read_list(arena *memory, question *asked, const char *name, const char *value) {
  bool of_gpus = !strcmp(name, "--gpus");
  char *rest = arena_copy(memory, value, strlen(value)), *end;
  for (const char *item; (item = strsep(&rest, ","));) {
    long count = strtol(item, &end, 10);
    link_kind link;
    if (of_gpus && (*end || count < 1 || count > MAX_DEVICES))
      return report_error(STATUS_USAGE, "--gpus needs numbers from 1 to %d, not '%s'", MAX_DEVICES,
                          item);
    if (!of_gpus && !link_read(item, &link))
      return report_error(STATUS_USAGE,
                          "--links needs nvlink, pcie4, no-peer or a rate such as 47G, not '%s'",
                          item);
    if (of_gpus)
      APPEND(memory, asked->gpus, (int)count);
    else
      APPEND(memory, asked->links, link);
  }
  return 0;
}

static int read_words(arena *memory, const strings *words, question *asked) {
  size_t i = 0;
  for (; i < words->count && words->at[i][0] == '-' && strcmp(words->at[i], "--") != 0; i++) {
    const char *word = words->at[i], *equals = strchr(word, '=');
    const char *name = arena_copy(memory, word, strcspn(word, "="));
    if (!is_one_of(name, "--gpus --links --json"))
      return report_error(STATUS_USAGE, "predict has no option %s", name);
    const char *value = equals ? equals + 1 : i + 1 < words->count ? words->at[++i] : "";
    if (!*value || !strcmp(value, "--"))
      return report_error(STATUS_USAGE, "%s needs a value", name);
    if (!strcmp(name, "--json"))
      asked->json = value;
    else if (read_list(memory, asked, name, value))
      return STATUS_USAGE;
  }
  asked->command = words_from(words, i + (i < words->count && !strcmp(words->at[i], "--")));
  if (!asked->gpus.count) read_list(memory, asked, "--gpus", "2,4,8");
  if (!asked->links.count) read_list(memory, asked, "--links", "nvlink,pcie4,no-peer");
  return asked->command.count
             ? 0
             : report_error(STATUS_USAGE, "predict needs a program to run, after --");
}

// The runtime's state is global, so each machine gets a process.
static bool predict(arena *memory, const record *r, model_machine on, prediction *out) {
  int status = 0;
  prediction *shared =
      mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return false;
  pid_t child = fork();
  if (child == 0) _exit(play_back(memory, r, &on, shared) != cudaSuccess);
  bool done = child > 0 && waitpid(child, &status, 0) == child && status == 0;
  *out = *shared;
  munmap(shared, sizeof *shared);
  return done;
}

static int answer(arena *memory, const question *asked, results *all) {
  const record *r = all->record;
  settings = (runtime_settings){.split = settings.split, .memory = settings.memory};
  if (!predict(memory, r, machine_of(r, 1, asked->links.at), &all->one))
    return report_error(STATUS_FAILED, "the run could not be played back on one GPU");
  EACH(gpus, asked->gpus) {
    EACH(link, asked->links) {
      machine_result m = {*gpus, link->name, all->one};
      if (is_interrupted()) return STATUS_FAILED;
      if (!r->why_off && !predict(memory, r, machine_of(r, *gpus, link), &m.predicted))
        return report_error(STATUS_FAILED, "the run could not be played back on %d GPUs", *gpus);
      APPEND(memory, all->machines, m);
    }
  }
  results_print(all);
  const char *problem = asked->json ? results_write_json(memory, all, asked->json) : NULL;
  if (problem) return report_error(STATUS_FAILED, "%s", problem);
  return fflush(stdout) ? STATUS_FAILED : 0;
}

static int run_and_answer(const tool *self, const char *scratch, void *context) {
  const question *asked = context;
  const char *path = arena_format(self->memory, "%s/record", scratch),
             *program = asked->command.at[0];
  record r = {0};
  results all = {&r, .device = settings.kind != DEVICES_ALL
                                   ? growing_subsets(self->memory, &settings).at[0]
                               : count_gpus() ? "0"
                                              : "cpu:1"};
  setenv("MGPU_DEVICES", all.device, 1);
  setenv(RECORD_VARIABLE, path, 1);
  unsetenv("MGPU_CLUSTER");
  unsetenv("MGPU_MEMORY"); // it is for the machines, and the data must fit this device
  double start = clock_seconds();
  int status = run(self, &asked->command);
  double seconds = clock_seconds() - start;
  if (status == STATUS_CANNOT_RUN) return status;
  if (status)
    return report_error(STATUS_FAILED, "%s failed with status %d, so nothing is predicted", program,
                        status);
  const char *problem = record_read(self->memory, path, &r);
  if (problem)
    return report_error(STATUS_FAILED, "nothing is predicted for %s: %s", program, problem);
  all.outside = fmax(0, seconds - r.seconds);
  return answer(self->memory, asked, &all);
}

int predict_command(const tool *self, const strings *words) {
  question asked = {0};
  int status = read_words(self->memory, words, &asked);
  if (status || !settings_read()) return STATUS_USAGE;
  const char *folder = asked.json ? folder_of(self->memory, asked.json) : NULL;
  if (folder && access(*folder ? folder : ".", W_OK))
    return report_error(STATUS_USAGE, "cannot write %s", asked.json);
  return in_scratch_folder(self, run_and_answer, &asked, STATUS_FAILED);
}
