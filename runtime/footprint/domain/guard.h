// The facts under which an access is made, as they stand for each part of a launch. Parts differ
// only in the layers of blocks that they hold, which is to say in the range of one symbol: the cut.
#pragma once
#include "runtime/footprint/domain/facts.h"

typedef struct guard guard;
struct guard {
  facts known;
  symbol_id cut;
  interval possible;      // no thread of any other layer passes
  bool is_tangled;        // some fact depends on the cut through another symbol
  struct border *borders; // the facts that mention the cut
  int border_count;
};

// It lives as long as the facts' symbols.
guard *guard_new(const facts *known, symbol_id cut);

// Writes border_count + 1 intervals that say which threads of each block in these layers pass.
// False if that differs from layer to layer. Where two parts have the same outline, a thread passes
// in one exactly if its counterpart in the other does.
bool guard_outline(const guard *g, interval layers, interval *outline);

// The facts that hold in these layers. False if no thread of theirs passes.
bool guard_narrow(const guard *g, interval layers, facts *out);
