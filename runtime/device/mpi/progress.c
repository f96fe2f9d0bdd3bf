#include "runtime/device/mpi/progress.h"

#include "runtime/base/clock.h"
#include "runtime/base/thread.h"
#include "runtime/device/mpi/backlog.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/local.h"
#include "runtime/device/mpi/mail.h"
#include "runtime/device/mpi/serve.h"
#include "runtime/device/mpi/timeline.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

// Past this, the program waits for the agents to take their commands.
#define MOST_UNSENT_BYTES (64 * MIB)

typedef struct {
  bool pending;
  answer answer;
  offer *offered;
  uint64_t count;
} question;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static _Atomic int callers; // of the program's threads, those that hold the lock or want it
static _Thread_local bool holding;
static question *questions; // by rank
static double last_progress;
static bool stopping, stopped; // the job is ending; this rank has left MPI
static bool gathering;         // a call of the program may yet add commands, so they are not sent
static _Atomic bool exiting;

static void hear_answer(int from, const command *c, const void *payload) {
  question *q = &questions[from];
  q->pending = false;
  q->answer = c->answer;
  if (c->payload_bytes) q->offered = memcpy(job_allocate(sizeof(offer)), payload, sizeof(offer));
}

static void give_answer(const command *c, const void *payload) {
  offer offered;
  command reply = {.kind = ANSWER, .answer = serve_question(c, payload, &offered)};
  reply.payload_bytes = c->kind == ASK_OPEN ? sizeof offered : 0;
  mail_post(0, &reply, &offered);
}

static void handle(int from, const command *c, const void *payload) {
  stopping |= c->kind == STOP;
  if (c->kind == ANSWER)
    hear_answer(from, c, payload);
  else if (c->kind > LAST_NOTICE)
    give_answer(c, payload);
  else
    timelines_report(serve_command(from, c, payload));
}

static bool poll_once(void) {
  if (!stopping) local_prepare_for_mpi();
  if (!gathering) mail_flush();
  bool any = mail_poll(handle);
  any |= timelines_advance();
  any |= backlogs_advance();
  if (!gathering) mail_flush();
  if (any) last_progress = clock_seconds();
  return any;
}

static bool is_busy(void) {
  return !backlogs_are_idle() || timelines_are_awaited() || mail_bytes_unsent();
}

// Sleeping adds at most a small fraction to any wait. GPUs leave the processor free, so it is worth
// spinning for them at first, whereas CPU devices need it.
static double seconds_to_rest(void) {
  const double fraction = 1.0 / 32, least = 20e-6, most_when_idle = 4e-3;
  bool on_gpus = local && has_cuda();
  double spin = on_gpus ? 5e-3 : least, most_when_awaited = on_gpus ? 1e-4 : 1e-3;
  double idle = clock_seconds() - last_progress;
  if (idle < spin) return 0;
  double most = is_busy() || callers ? most_when_awaited : most_when_idle;
  return fmin(fmax(least, fraction * idle), most);
}

static void rest(double seconds) {
  if (seconds > 0)
    nanosleep(&(struct timespec){0, (long)(1e9 * seconds)}, NULL);
  else
    sched_yield();
}

// By default the kernel may add 50 microseconds to each sleep.
static void sharpen_sleeps(void) {
  prctl(PR_SET_TIMERSLACK, 1000UL);
}

static void leave_context(void) {
  if (local) local->leave();
}

void progress_lock(void) {
  callers++;
  pthread_mutex_lock(&mutex);
  holding = true;
}

void progress_unlock(void) {
  holding = false;
  pthread_mutex_unlock(&mutex);
  callers--;
}

void progress_poll(void) {
  if (!stopped) poll_once();
}

cudaError_t progress_until(progress_condition *is_met, const void *data) {
  if (!stopped && !is_met(data)) last_progress = clock_seconds();
  while (!stopped && !is_met(data)) {
    gathering = false;
    if (poll_once()) continue;
    double seconds = seconds_to_rest();
    pthread_mutex_unlock(&mutex);
    rest(seconds);
    pthread_mutex_lock(&mutex);
  }
  return stopped ? cudaErrorCudartUnloading : cudaSuccess;
}

void progress_leave(void) {
  progress_lock();
  if (gathering && !stopped) {
    gathering = false;
    poll_once();
    last_progress = clock_seconds();
  }
  if (is_busy()) pthread_cond_signal(&work_arrived);
  leave_context();
  progress_unlock();
}

// It gives way to the program's threads, which poll for themselves.
static void *poll_in_background(void *unused) {
  sharpen_sleeps();
  pthread_mutex_lock(&mutex);
  while (!stopped) {
    if (!is_busy() || exiting) {
      pthread_cond_wait(&work_arrived, &mutex);
      continue;
    }
    double seconds = 0;
    if (callers)
      seconds = fmax(seconds_to_rest(), 1e-4);
    else if (!poll_once())
      seconds = seconds_to_rest();
    leave_context();
    pthread_mutex_unlock(&mutex);
    rest(seconds);
    pthread_mutex_lock(&mutex);
  }
  pthread_mutex_unlock(&mutex);
  return unused;
}

// CUDA's exit handlers unload the program's modules, and work must not be submitted meanwhile.
static void retire_background(void) {
  exiting = true;
  if (holding) return;
  progress_lock();
  progress_unlock();
}

void progress_expect_exit(void) {
  job_need(atexit(retire_background) == 0);
}

// A child of the program is no rank, and the thread that held the lock is not in it.
static void disown(void) {
  mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  work_arrived = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  stopping = stopped = true;
}

void progress_start(void) {
  pthread_t thread;
  questions = job_allocate((size_t)job.world.size * sizeof *questions);
  job_need(pthread_atfork(NULL, NULL, disown) == 0);
  if (!thread_start(&thread, poll_in_background, NULL)) job_fail("cannot start a thread");
  pthread_detach(thread);
}

// Nothing is left to send or receive.
static bool has_stopped(const void *unused) {
  (void)unused;
  return stopping && backlogs_are_idle() && !mail_bytes_unsent();
}

static void run_until_stopped(void) {
  while (!has_stopped(NULL))
    if (!poll_once()) rest(seconds_to_rest());
}

void progress_run_agent(void) {
  sharpen_sleeps();
  local_warm_up();
  run_until_stopped();
  mail_post(0, &(command){.kind = ANSWER}, NULL);
  run_until_stopped();
  job_leave();
  _exit(EXIT_SUCCESS);
}

static bool is_answered(const void *q) {
  return !((const question *)q)->pending;
}

// A signal handler may be calling exit in the middle of a command. The launcher then ends the job.
void progress_stop(void) {
  if (holding) return;
  progress_lock();
  stopping = true;
  timelines_abandon();
  for (int rank = 1; rank < job.world.size; rank++) {
    progress_until(is_answered, &questions[rank]);
    questions[rank].pending = true;
    mail_post(rank, &(command){.kind = STOP}, NULL);
  }
  for (int rank = 1; rank < job.world.size; rank++) progress_until(is_answered, &questions[rank]);
  progress_until(has_stopped, NULL);
  stopped = true;
  job_leave();
  progress_unlock();
}

static bool is_mail_flowing(const void *unused) {
  (void)unused;
  return mail_bytes_unsent() < MOST_UNSENT_BYTES;
}

cudaError_t tell(int rank, command c, const void *payload) {
  if (stopping) return cudaErrorCudartUnloading;
  gathering = true;
  if (rank == 0) return serve_command(0, &c, payload);
  mail_post(rank, &c, payload);
  return progress_until(is_mail_flowing, NULL);
}

void ask_begin(int rank, command c, const void *payload) {
  question *q = &questions[rank];
  if (stopping) return;
  q->count++;
  q->pending = rank != 0;
  if (rank == 0)
    q->answer = serve_question(&c, payload, NULL);
  else
    mail_post(rank, &c, payload);
}

answer ask_end(int rank, offer *offered) {
  question *q = &questions[rank];
  progress_until(is_answered, q);
  if (q->offered && offered) *offered = *q->offered;
  free(q->offered);
  q->offered = NULL;
  return stopping ? (answer){.status = cudaErrorCudartUnloading} : q->answer;
}

answer ask(int rank, command c, const void *payload) {
  ask_begin(rank, c, payload);
  return ask_end(rank, NULL);
}

uint64_t questions_asked(int rank) {
  return questions[rank].count;
}
