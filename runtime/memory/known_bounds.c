#include "runtime/memory/known_bounds.h"

enum { ANSWERS_KEPT = 256 };

struct known_bounds {
  bytemap watched; // all that was asked about, whether or not its answer is still kept
  LIST(value_bounds) answers;
};

void bounds_forget(allocation *a) {
  if (!a->bounds) return;
  LIST_EACH (known, a->bounds->answers) {
    bytemap_free(&known->bytes);
  }
  LIST_FREE(a->bounds->answers);
  bytemap_free(&a->bounds->watched);
  free(a->bounds);
  a->bounds = NULL;
  a->bounds_version++;
}

void bounds_outdate(allocation *a, const bytemap *written) {
  bytemap both = {0};
  if (a->bounds && (!bytemap_intersect(&both, &a->bounds->watched, written) || both.count))
    bounds_forget(a);
  bytemap_free(&both);
}

bool bounds_watch(allocation *a, const bytemap *bytes) {
  if (!a->bounds) a->bounds = calloc(1, sizeof *a->bounds);
  return a->bounds && bytemap_unite(&a->bounds->watched, &a->bounds->watched, bytes);
}

bool bounds_remember(allocation *a, value_bounds found) {
  if (!bounds_watch(a, &found.bytes)) return false;
  struct known_bounds *known = a->bounds;
  if (known->answers.count == ANSWERS_KEPT) {
    bytemap_free(&known->answers.items[0].bytes);
    LIST_REMOVE(known->answers, 0);
  }
  return LIST_ADD(known->answers, found);
}

const value_bounds *bounds_recall(const allocation *a, const bytemap *bytes, integer_kind kind) {
  if (a->bounds)
    LIST_EACH (known, a->bounds->answers) {
      if (known->kind.width == kind.width && known->kind.is_signed == kind.is_signed &&
          known->kind.skips_zeros == kind.skips_zeros && bytemap_same(&known->bytes, bytes))
        return known;
    }
  return NULL;
}
