#include "runtime/api/symbols.h"

#include "runtime/api/call.h"
#include "runtime/base/table.h"

// One whose own address is given to CUDA is never freed, so that each is new.
typedef struct {
  void *slot; // first; for a managed variable, CUDA writes its address here
  const module *owner;
  const void *for_cuda;
} tenancy;

static table tenancies; // the latest of each symbol
static _Atomic bool some_differ;

const void *symbol_register(const module *owner, const void *symbol) {
  tenancy *last = table_get(&tenancies, (uintptr_t)symbol);
  if (last && !last->owner->gone) return last->for_cuda;
  tenancy *next = malloc(sizeof *next);
  if (!next || !table_put(&tenancies, (uintptr_t)symbol, next)) {
    free(next);
    return NULL;
  }
  *next = (tenancy){NULL, owner, last ? next : symbol};
  if (last) some_differ = true;
  if (last && last->for_cuda == symbol) free(last);
  return next->for_cuda;
}

const void *symbol_for_cuda(const void *symbol) {
  if (!some_differ) return symbol;
  call_lock();
  const tenancy *now = table_get(&tenancies, (uintptr_t)symbol);
  call_unlock();
  return now && !now->owner->gone ? now->for_cuda : symbol;
}
