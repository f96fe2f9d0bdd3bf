// A function's instructions as a graph, with the registers that each reads and writes.
#pragma once
#include "runtime/base/arena.h"
#include "runtime/base/list.h"
#include "runtime/ptx/ir.h"

enum { PTX_GRAPH_MAX_NODES = 16384 };

typedef LIST(uint32_t) ptx_indices;

typedef struct {
  ptx_indices next, before; // whatever ends a thread leads to the last instruction
  ptx_indices reads, writes;
  uint32_t rejoins;  // the first later node that every path from here to the end passes
  uint32_t distance; // to the end, by the shortest path; UINT32_MAX if there is none
} ptx_node;

typedef struct {
  const ptx_function *function;
  ptx_node *nodes; // one for each instruction
  uint32_t count;
  ptx_indices *writers; // by register
} ptx_graph;

// It lives in the arena. False if the function is too large.
bool ptx_graph_build(ptx_graph *out, arena *memory, const ptx_function *function);

bool ptx_ends_thread(const ptx_instruction *instruction); // or its function
