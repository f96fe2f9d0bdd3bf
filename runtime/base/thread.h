// The runtime's own threads.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// The thread blocks every signal, so that the program's handlers run only on its own threads.
bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);
bool thread_is_ours(void);

// Calls the function when the main thread exits or the program calls exit, before any exit handler,
// even one that a library registers later. There is room for one. False in a shared library, which
// could then not be unloaded.
bool thread_before_exit(void (*function)(void));
void thread_hear_of_exit(void);
