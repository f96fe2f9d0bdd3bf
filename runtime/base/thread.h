// The runtime's own threads.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// The thread blocks every signal, so that the program's handlers run only on its own threads.
bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);
bool thread_is_ours(void);
