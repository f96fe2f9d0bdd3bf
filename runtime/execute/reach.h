// Which allocations a launch without footprints can reach: those that its arguments and variables
// name, and those that the pointers which it follows lead to. The rest need not be gathered for it.
#pragma once
#include "runtime/execute/launch_plan.h"

// A plan for all of those on device 0, which is left without parts if they are not known. Following
// pointers may mean a wait for the work that writes them.
cudaError_t reach_plan(const launch_request *request, bool may_wait, launch_plan *out);

// Before such a launch runs, with that plan or with all the data. The heap cannot be searched, so
// this notes what it may leave pointers to there.
void reach_note_launch(const launch_request *request);

// What a word of the arguments is to a kernel that may use it as an address.
typedef enum {
  A_NUMBER,
  AN_ALLOCATION, // its start, from which any index stays within it
  A_STRAY,       // any other address in or near an allocation
  A_FOREIGN_ADDRESS,
} word_meaning;

word_meaning reach_meaning(uint64_t word, allocation **out);
uint64_t reach_word(const launch_request *request, size_t index);
bool reach_has_foreign_word(const launch_request *request, source_set among); // as into the heap

void reach_close(void);
