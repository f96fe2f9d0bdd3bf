#include "runtime/execute/reach.h"

#include "runtime/execute/contents.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"

// A kernel that copies pointers into the heap at every step would cost a wait at each.
enum { WAITS_FOR_THE_HEAP = 8 };

static struct {
  bool is_used, is_unknown;
  int waits;
  address_list pointees;
} heap;

typedef struct {
  allocation *allocation;
  bool is_written, is_searched;
} reached;

typedef struct {
  const launch_request *request;
  const kernel_origins *origins;
  bool may_wait;
  LIST(reached) found;
} walk;

uint64_t reach_word(const launch_request *request, size_t index) {
  uint64_t word;
  memcpy(&word, request->arguments + 8 * index, sizeof word);
  return word;
}

word_meaning reach_meaning(uint64_t word, allocation **out) {
  const uint64_t near = UINT64_C(1) << 32;
  byte_range window = window_first();
  allocation *a = *out = allocation_near(word);
  if (a) return a->base == word && !a->crowded ? AN_ALLOCATION : A_STRAY;
  if (word <= UINT32_MAX || word >= UINT64_C(1) << 57) return A_NUMBER;
  const allocation *next = allocation_from(word - near);
  return word >= window.begin && word < window.end && next && next->base < word + near
             ? A_STRAY
             : A_FOREIGN_ADDRESS;
}

// Unless it may be of the heap or of code, it is a pointer that was moved far from its allocation.
static word_meaning meaning_for(const walk *w, uint64_t word, allocation **out) {
  word_meaning meaning = reach_meaning(word, out);
  return meaning == A_FOREIGN_ADDRESS && !heap.is_used && !w->origins->calls_indirectly ? A_STRAY
                                                                                        : meaning;
}

static reached *entry_for(const walk *w, const allocation *a) {
  LIST_EACH (each, w->found) {
    if (each->allocation == a) return each;
  }
  return NULL;
}

static bool add(walk *w, allocation *a, bool is_written, bool is_searched) {
  enum { MOST_ALLOCATIONS = 256 };
  reached *known = entry_for(w, a);
  if (known)
    *known = (reached){a, known->is_written || is_written, known->is_searched || is_searched};
  return known || (w->found.count < MOST_ALLOCATIONS &&
                   LIST_ADD(w->found, (reached){a, is_written, is_searched}));
}

// A variable that only kernels can name is on device 0 alone.
static bool add_variables(walk *w, bool is_written, bool is_searched) {
  const kernel *k = w->request->kernel;
  for (size_t i = 0; i < k->traits.variable_count; i++) {
    allocation *a;
    const ptx_variable *v = ptx_module_variable(k->program, k->traits.variables[i]);
    if (ptx_is_virtual_table(v)) continue;
    if (module_allocation(k->module, k->program, v->index, &a) != cudaSuccess) {
      if (is_searched) return false;
    } else if (!add(w, a, is_written && v->space != PTX_CONST, is_searched)) {
      return false;
    }
  }
  return true;
}

static bool add_sources(walk *w, source_set used, source_set written, source_set searched) {
  for (size_t i = 0; i < w->origins->word_count; i++) {
    allocation *a;
    source_set own = w->origins->words[i];
    word_meaning meaning = own & used ? meaning_for(w, reach_word(w->request, i), &a) : A_NUMBER;
    if (meaning == A_STRAY ||
        (meaning == AN_ALLOCATION && !add(w, a, own & written, own & searched)))
      return false;
  }
  return !(used & FROM_VARIABLES) ||
         add_variables(w, written & FROM_VARIABLES, searched & FROM_VARIABLES);
}

// A pointer into what is reached anyway, as in a list whose nodes share a pool, adds nothing.
static bool add_pointees(walk *w, const address_list *addresses, bool is_written) {
  for (int is_last = 0; addresses && is_last < 2; is_last++)
    LIST_EACH (word, *addresses) {
      allocation *a;
      word_meaning meaning = meaning_for(w, *word, &a);
      if (meaning == A_STRAY && !is_last) continue;
      if (meaning == A_STRAY && !(a && entry_for(w, a))) return false;
      if (a && !add(w, a, is_written, w->origins->is_deep)) return false;
    }
  return addresses;
}

static bool follow_pointers(walk *w, bool is_written) {
  const kernel *k = w->request->kernel;
  allocation *variable;
  if (heap.is_unknown) return false;
  for (size_t i = 0; i < ptx_variable_count(k->program); i++)
    module_allocation(k->module, k->program, i,
                      &variable); // so that a pointer to it is known as one
  LIST_EACH (base, heap.pointees) {
    allocation *a = allocation_at(*base);
    if (a && !add(w, a, is_written, w->origins->is_deep)) return false;
  }
  for (size_t searched = 0, before = SIZE_MAX; searched != before;) {
    before = searched;
    for (size_t i = searched = 0; i < w->found.count; i++) {
      if (!w->found.items[i].is_searched) continue;
      searched++;
      if (!add_pointees(w, contents_addresses(w->found.items[i].allocation, w->may_wait),
                        is_written))
        return false;
    }
  }
  return true;
}

// A 64-bit offset from memory may lead from one allocation to another.
static bool adds_wide_offsets(const walk *w) {
  const kernel_origins *o = w->origins;
  allocation *a;
  if (!(o->offset.loaded & origins_followed(o))) return false;
  for (size_t i = 0; i < o->word_count; i++)
    if (o->words[i] & o->offset.direct && reach_meaning(reach_word(w->request, i), &a) != A_NUMBER)
      return true;
  return o->offset.direct & FROM_VARIABLES || o->adds_loaded_values;
}

static bool add_texture_source(void *w, allocation *a, bool is_surface) {
  return add(w, a, is_surface && ((walk *)w)->origins->uses_surfaces, false);
}

// It may follow a pointer that it has just stored.
static bool add_own_stores(walk *w) {
  const kernel_origins *o = w->origins;
  source_set all = o->stored.direct | o->stored.loaded;
  return add_sources(w, all, o->written.loaded ? all : 0, o->is_deep ? all : o->stored.loaded);
}

// Whoever writes through pointers is ordered as a writer of the memory that holds them, since that
// stands for the heap.
static bool find_all(walk *w) {
  const kernel_origins *o = w->origins;
  source_set followed = origins_followed(o),
             changed = o->written.loaded || o->uses_heap ? followed : 0;
  if (followed && (w->request->kernel->traits.may_wait || adds_wide_offsets(w))) return false;
  return add_sources(w, o->read.direct | o->written.direct, o->written.direct | changed,
                     followed) &&
         (!followed || (add_own_stores(w) && follow_pointers(w, o->written.loaded))) &&
         (!(o->samples || o->uses_surfaces) || textures_visit_sources(add_texture_source, w));
}

static const kernel_origins *origins_of(const kernel *k) {
  return k->analysis && !(k->twin && k->traits.variable_count) ? analysis_origins(k->analysis)
                                                               : NULL;
}

cudaError_t reach_plan(const launch_request *request, bool may_wait, launch_plan *out) {
  walk w = {request, origins_of(request->kernel), .may_wait = may_wait};
  *out = (launch_plan){.plan.machine = &devices};
  bool is_known = w.origins && find_all(&w);
  bool done = !is_known || plan_add_part(&out->plan, part_whole(request));
  LIST_EACH (each, w.found) {
    if (is_known) done = done && launch_plan_add_all(out, 0, each->allocation, each->is_written);
  }
  LIST_FREE(w.found);
  if (!is_known) return cudaSuccess;
  out->samples_any = w.origins->samples || w.origins->uses_surfaces;
  return allocated(done && plan_finish(&out->plan));
}

bool reach_has_foreign_word(const launch_request *request, source_set among) {
  const kernel_origins *o = origins_of(request->kernel);
  allocation *a;
  for (size_t i = 0; o && i < o->word_count; i++)
    if (o->words[i] & among && reach_meaning(reach_word(request, i), &a) == A_FOREIGN_ADDRESS)
      return true;
  return false;
}

static bool may_write_the_heap(const walk *w) {
  origins written = w->origins->written;
  return written.direct & FROM_HEAP || written.loaded ||
         reach_has_foreign_word(w->request, written.direct);
}

static bool remember_pointee(uint64_t base) {
  for (size_t i = heap.pointees.count; i-- > 0;)
    if (heap.pointees.items[i] == base || !allocation_at(heap.pointees.items[i]))
      LIST_REMOVE(heap.pointees, i);
  return LIST_ADD(heap.pointees, base);
}

static bool note_stored_pointers(walk *w) {
  origins stored = w->origins->stored;
  bool is_known = add_sources(w, stored.direct | stored.loaded, 0, stored.loaded);
  if (is_known && stored.loaded && !follow_pointers(w, false)) {
    w->may_wait = heap.waits++ < WAITS_FOR_THE_HEAP;
    is_known = follow_pointers(w, false);
  }
  LIST_EACH (each, w->found) is_known = is_known && remember_pointee(each->allocation->base);
  LIST_FREE(w->found);
  return is_known;
}

void reach_note_launch(const launch_request *request) {
  walk w = {request, .origins = origins_of(request->kernel)};
  heap.is_used |= !w.origins || w.origins->uses_heap;
  if (heap.is_used && !heap.is_unknown)
    heap.is_unknown = !w.origins || (may_write_the_heap(&w) && !note_stored_pointers(&w));
}

void reach_close(void) {
  LIST_FREE(heap.pointees);
  memset(&heap, 0, sizeof heap);
}
