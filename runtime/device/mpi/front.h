// The back end that the runtime sees on rank 0, in the files named front*. It numbers the devices
// of all ranks as one set, and turns each call into commands for the ranks that it concerns.
#pragma once
#include "runtime/device/mpi/progress.h"

// Where a device is.
typedef struct {
  int rank, number;
  uint64_t peers; // by their numbers on that rank
} device_home;

extern device_home homes[MAX_DEVICES];

// The ranks that lend a device, rank 0 first.
typedef struct {
  int ranks[MAX_DEVICES], count;
} lender_list;

extern lender_list lenders;

static inline int rank_of(int device) {
  return device == HOST ? 0 : homes[device].rank;
}

static inline int number_of(int device) {
  return device == HOST ? HOST : homes[device].number;
}

// Holds the lock until the end of the enclosing block.
#define LOCKED __attribute__((cleanup(front_unlock))) const int locked_ = (progress_lock(), 0)

static inline void front_unlock(const int *unused) {
  (void)unused;
  progress_unlock();
}

// Asks every lender at once, and returns the first failure.
cudaError_t front_ask_all(command c);

// Counts one message of the program's data, for the report.
void front_count_piece(int from_rank, int to_rank, uint64_t bytes);

// Each file fills in its own entries.
void front_add_memory(device_backend *entries);
void front_add_queues(device_backend *entries);
void front_add_copies(device_backend *entries);
void front_add_code(device_backend *entries);
void front_forget_copies(void);
extern const device_textures front_textures;
