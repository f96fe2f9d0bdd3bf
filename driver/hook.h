// The hook is a small library, hook/, that is preloaded into the programs that the prefix runs.
#pragma once
#include "driver/hook/programs.h"
#include "driver/hook/settings.h"
#include "driver/tool.h"

// Loads it into every program that is run from now on, for as long as the scratch folder lasts.
// Reports a failure.
bool hook_preload(const tool *self, const char *scratch);

// The same, and has it put the prefix before the compilers and linkers among those programs.
bool hook_compilers(const tool *self, const char *scratch);

// Adds to a variable that holds a list separated by colons.
void add_to_variable(arena *memory, const char *name, const char *item);
