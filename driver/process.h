// Runs other programs from argument arrays, never through a shell.
#pragma once
#include "driver/tool.h"

// Each returns an exit status, and reports a program that cannot be started.
int run(const tool *self, const strings *command);

// What the program writes to the descriptor `captured` goes to `output` instead. It gets no input.
int run_capturing(const tool *self, const strings *command, int captured, text *output);

// Its standard input, output and error are these three files.
int run_redirected(const tool *self, const strings *command, const char *const paths[3]);

// The start of a command that runs cu2mgpu with the same options.
strings own_command(const tool *self);

// Becomes the program, and so returns only if that fails.
int hand_over(const tool *self, const strings *command);

// Between these two, an interrupt is passed to the running program and no other is started, so
// that the caller can clean up. The second then dies of it.
void defer_interrupts(void);
void deliver_interrupts(void);
bool is_interrupted(void);

// The path of a program on PATH, or NULL.
const char *find_program(arena *memory, const char *name);

// A word as a shell must be given it.
const char *shell_quoted(arena *memory, const char *word);
