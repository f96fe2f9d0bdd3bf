#include "runtime/device/mpi/watcher.h"

#include "runtime/base/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int lifeline[2] = {-1, -1};

// It holds the rank's connection to the launcher open, so it speaks before the job is torn down.
static void watch(int rank, const char *host) {
  char farewell;
  ssize_t count;
  prctl(PR_SET_NAME, "cu2mgpu-watcher");
  close(lifeline[1]);
  do count = read(lifeline[0], &farewell, 1);
  while (count < 0 && errno == EINTR);
  if (count == 0) notice("rank %d on %s has died", rank, host);
}

// A grandchild, so that the program never finds it among its children. The rank keeps both ends of
// the pipe, so that writing to it cannot raise SIGPIPE.
void watcher_start(int rank, const char *host) {
  if (pipe2(lifeline, O_CLOEXEC) != 0) return;
  pid_t child = fork();
  if (child == 0) {
    if (fork() == 0) watch(rank, host);
    _exit(0);
  }
  if (child > 0) waitpid(child, NULL, 0);
}

void watcher_dismiss(void) {
  if (lifeline[1] >= 0 && write(lifeline[1], "", 1) == 1) lifeline[1] = -1;
}
