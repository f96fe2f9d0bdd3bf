// What a user can change so that a kernel splits.
#include "runtime/footprint/footprint.h"
#include <string.h>

// A reason is known by a few of its words.
static const struct {
  const char *words, *advice;
} table[] = {
    {"result of an atomic", "give each block its own output range, or count in one kernel and "
                            "fill in a second"},
    {"cannot be merged", "use an add, min, max, and, or or xor of 32 or 64 bits, and ignore its "
                         "result"},
    {"orders other accesses", "make the atomic relaxed, if no block waits for another"},
    {"memory fence", "end the kernel there and finish in a second one, or use "
                     "__threadfence_block()"},
    {"volatile access", "drop `volatile` from the global pointer, if no block waits for another"},
    {"ordered access", "use a plain access, if no block waits for another"},
    {"polls global memory", "end the kernel there and finish in a second one"},
    {"synchronises the whole grid", "end the kernel there and finish in a second one"},
    {"multiprocessor", "index by blockIdx instead"},
    {"number of its launch", "pass a launch number as an argument, instead of reading %gridid"},
    {"uses clusters", "launch it without clusters, and share data through global memory"},
    {"allocates on the stack", "use a local array of fixed size instead of alloca"},
    {"not understood", "use plain loads and stores of cudaMalloc memory in its place"},
    {"code is not in the program", "compile that function with the program, so that it has PTX"},
    {"too large to analyse", "unroll less, or divide the kernel in two"},
    {"too long to analyse", "unroll less, or divide the kernel in two"},
    {"indirect call", "call the function by name, or pass it as a template argument"},
    {"device heap", "allocate with cudaMalloc before the launch"},
    {"child kernel", "launch that kernel from the host"},
    {"recursive function", "rewrite the recursion as a loop"},
    {"prints a string", "put the text in the format instead of using %s"},
    {"texture that is not an argument", "pass the texture object as an argument of the kernel"},
    {"computes with a texture", "pass the texture object only to the functions that sample it"},
    {"address of an argument", "copy the argument to a local variable first"},
    {"target is not known", "pass the pointer as an argument, and allocate it with cudaMalloc"},
    {"may lie outside its allocation", "pass the allocation's start, and add the offset to the "
                                       "index"},
    {"64-bit offset from memory", "keep the offsets in an array that the kernel does not write"},
    {"module variable through a pointer", "name the variable in the kernel, or use cudaMalloc"},
};

const char *footprint_advice(const char *reason) {
  for (size_t i = 0; i < sizeof table / sizeof *table; i++)
    if (strstr(reason, table[i].words)) return table[i].advice;
  return NULL;
}
