// The addresses by which CUDA knows kernels and variables. A library that is loaded where another
// has been brings symbols at the old one's addresses, and CUDA's static runtime would go on giving
// those the old code. So CUDA is told of each again, under an address that it has never seen.
#pragma once

#include "runtime/execute/module.h"

// Under the lock. Returns what symbol_for_cuda will, or NULL for want of memory.
const void *symbol_register(const module *owner, const void *symbol);

const void *symbol_for_cuda(const void *symbol); // any other address stays as it is
