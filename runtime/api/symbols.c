#include "runtime/api/symbols.h"

#include "runtime/api/call.h"
#include "runtime/base/table.h"

// It is never freed, so its own address is always new.
typedef struct {
  const module *owner;
  const void *for_cuda;
} tenancy;

static table tenancies; // the latest of each symbol
static _Atomic bool some_differ;

const void *symbol_register(const module *owner, const void *symbol) {
  const tenancy *last = table_get(&tenancies, (uintptr_t)symbol);
  if (last && !last->owner->gone) return last->for_cuda;
  tenancy *next = malloc(sizeof *next);
  if (!next || !table_put(&tenancies, (uintptr_t)symbol, next)) {
    free(next);
    return NULL;
  }
  *next = (tenancy){owner, last ? next : symbol};
  if (last) some_differ = true;
  return next->for_cuda;
}

const void *symbol_for_cuda(const void *symbol) {
  if (!some_differ) return symbol;
  call_lock();
  const tenancy *now = table_get(&tenancies, (uintptr_t)symbol);
  call_unlock();
  return now && !now->owner->gone ? now->for_cuda : symbol;
}
