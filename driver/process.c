#include "driver/process.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_SIGNALLED = 128 };

static const int INTERRUPTS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static volatile sig_atomic_t interrupt, running;

static void note_interrupt(int number) {
  interrupt = number;
  if (running) kill(running, number);
}

void defer_interrupts(void) {
  for (size_t i = 0; i < COUNT(INTERRUPTS); i++)
    if (signal(INTERRUPTS[i], note_interrupt) == SIG_IGN) signal(INTERRUPTS[i], SIG_IGN);
}

void deliver_interrupts(void) {
  if (!interrupt) return;
  signal(interrupt, SIG_DFL);
  raise(interrupt);
}

bool is_interrupted(void) {
  return interrupt;
}

strings own_command(const tool *self) {
  strings command = {0};
  APPEND(self->memory, command, tool_file(self, "bin/cu2mgpu"));
  if (self->keeps_signatures) APPEND(self->memory, command, "--keep-signatures");
  if (self->is_verbose) APPEND(self->memory, command, "--verbose");
  return command;
}

const char *shell_quoted(arena *memory, const char *word) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                              "0123456789+,-./:=@_";
  if (*word && !word[strspn(word, plain)]) return word;
  text quoted = {0};
  text_append_string(memory, &quoted, "'");
  for (; *word; word++)
    if (*word == '\'')
      text_append_string(memory, &quoted, "'\\''");
    else
      text_append(memory, &quoted, word, 1);
  text_append_string(memory, &quoted, "'");
  return quoted.at;
}

static char **prepare(const tool *self, const strings *command) {
  char **words = arena_allocate(self->memory, (command->count + 1) * sizeof *words);
  memcpy(words, command->at, command->count * sizeof *words);
  if (self->is_verbose) {
    fputs("cu2mgpu:", stderr);
    EACH(word, *command) fprintf(stderr, " %s", shell_quoted(self->memory, *word));
    fputs("\n", stderr);
  }
  return words;
}

static int cannot_run(const strings *command, int error) {
  return report_error(STATUS_CANNOT_RUN, "cannot run %s: %s", command->at[0], strerror(error));
}

int hand_over(const tool *self, const strings *command) {
  execvp(command->at[0], prepare(self, command));
  return cannot_run(command, errno);
}

// Returns 0, or a status if there is nothing to wait for.
static int start(const tool *self, const strings *command,
                 const posix_spawn_file_actions_t *setup) {
  if (interrupt) return STATUS_SIGNALLED + interrupt;
  pid_t child = 0;
  int error = posix_spawnp(&child, command->at[0], setup, NULL, prepare(self, command), environ);
  running = error ? 0 : child;
  return error ? cannot_run(command, error) : 0;
}

static int finish(void) {
  int status = 0;
  pid_t ended = waitpid(running, &status, 0);
  running = 0;
  if (ended < 0) return STATUS_FAILED;
  return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

int run(const tool *self, const strings *command) {
  int status = start(self, command, NULL);
  return status ? status : finish();
}

int run_redirected(const tool *self, const strings *command, const char *const paths[3]) {
  posix_spawn_file_actions_t setup;
  posix_spawn_file_actions_init(&setup);
  for (int i = 0; i < 3; i++)
    posix_spawn_file_actions_addopen(&setup, i, paths[i],
                                     i ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY, 0600);
  int status = start(self, command, &setup);
  posix_spawn_file_actions_destroy(&setup);
  return status ? status : finish();
}

int run_capturing(const tool *self, const strings *command, int captured, text *output) {
  text_append_string(self->memory, output, "");
  int ends[2];
  if (pipe2(ends, O_CLOEXEC)) return cannot_run(command, errno);
  posix_spawn_file_actions_t setup;
  posix_spawn_file_actions_init(&setup);
  posix_spawn_file_actions_addopen(&setup, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&setup, ends[1], captured);
  int status = start(self, command, &setup);
  posix_spawn_file_actions_destroy(&setup);
  close(ends[1]);
  char piece[4096];
  for (ssize_t got; (got = read(ends[0], piece, sizeof piece)) > 0;)
    text_append(self->memory, output, piece, (size_t)got);
  close(ends[0]);
  return status ? status : finish();
}

const char *find_program(arena *memory, const char *name) {
  if (strchr(name, '/')) return access(name, X_OK) ? NULL : name;
  const char *folders = getenv("PATH");
  for (folders = folders ? folders : "/usr/bin:/bin"; *folders;) {
    int length = (int)strcspn(folders, ":");
    const char *path =
        arena_format(memory, "%.*s/%s", length ? length : 1, length ? folders : ".", name);
    if (is_regular_file(path) && !access(path, X_OK)) return path;
    folders += length + (folders[length] == ':');
  }
  return NULL;
}
