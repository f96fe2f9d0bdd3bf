// The things that cu2mgpu does. Each is given its words, and returns an exit status.
#pragma once
#include "driver/tool.h"

int translate_command(const tool *self, const strings *words); // app.cu -o app.mgpu.cu
int nvcc_command(const tool *self, const strings *words);      // nvcc ARGS
int host_command(const tool *self, const strings *words);      // g++ ARGS
int linker_command(const tool *self, const strings *words);    // ld ARGS
int build_command(const tool *self, const strings *words);     // make ARGS

// Runs a compiler that links, with linker_command before its linker.
int run_link(const tool *self, const strings *command);

// Names a file that a link with the runtime makes, to tell the build that it took part.
#define LINK_MARK "CU2MGPU_LINK_MARK"

// These are given the words after their name.
int compare_command(const tool *self, const strings *words);
int explain_command(const tool *self, const strings *words);
int predict_command(const tool *self, const strings *words);
int doctor_command(const tool *self, const strings *words);
