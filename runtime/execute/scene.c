#include "runtime/execute/scene.h"

#include "runtime/execute/contents.h"
#include "runtime/execute/launch_op.h"
#include "runtime/execute/reach.h"
#include "runtime/execute/record.h"
#include "runtime/execute/transfer.h"

enum { MOST_CHANGES = 64, MOST_ARRAYS = 16 };

// An allocation that some change was given.
typedef struct {
  uint64_t base, version; // as the last change left it
  allocation *original;   // NULL once anything else has written or freed it
  bool is_pointed_to;     // by objects
  bool holds_pointers;    // that some reader follows
  // The first is as the changes found it, and each other device repeats them on its own.
  allocation *copies[MAX_DEVICES];
  uint64_t begun; // the devices whose copies have been filled
} scene_array;

typedef struct {
  launch_request request;     // with arguments of its own
  LIST(scene_array *) arrays; // by word; NULL for a number
  LIST(scene_array) variables;
} change;

static struct {
  bool is_lost, was_searched;
  const module *module;
  LIST(scene_array *) arrays;
  LIST(change) changes;
  size_t repeated[MAX_DEVICES]; // how many of those
} scene;

static uint64_t epoch = 1;

static void free_scene(void) {
  LIST_EACH (each, scene.arrays) {
    for (int device = 0; device < devices.count; device++)
      if ((*each)->copies[device]) allocation_free((*each)->copies[device]);
    free(*each);
  }
  LIST_EACH (each, scene.changes) {
    free((void *)each->request.arguments);
    LIST_FREE(each->arrays);
    LIST_FREE(each->variables);
  }
  LIST_FREE(scene.arrays);
  LIST_FREE(scene.changes);
  memset(&scene, 0, sizeof scene);
  epoch++;
}

static void lose(void) {
  free_scene();
  scene.is_lost = true;
}

void scene_forget(const module *m) {
  if (!m)
    free_scene();
  else if (m == scene.module)
    lose();
}

static bool is_unchanged(const scene_array *a) {
  return allocation_at(a->base) == a->original && a->original && a->original->version == a->version;
}

uint64_t scene_epoch(void) {
  LIST_EACH (each, scene.arrays) {
    if (!(*each)->original || is_unchanged(*each)) continue;
    if ((*each)->is_pointed_to) {
      lose();
      break;
    }
    (*each)->original = NULL;
    epoch++;
  }
  return epoch;
}

static scene_array *array_for(const allocation *a) {
  LIST_EACH (each, scene.arrays) {
    if ((*each)->original == a) return *each;
  }
  return NULL;
}

bool scene_may_change(const launch_request *request, bool has_footprints) {
  const kernel *k = request->kernel;
  if (scene.is_lost || devices.count == 1 || devices.are_lanes || settings.split == SPLIT_NEVER ||
      backend->time_of || record_is_open() ||
      !(k->traits.may_make_objects || (scene.module && !has_footprints)))
    return false;
  const kernel_origins *o = k->analysis ? analysis_origins(k->analysis) : NULL;
  if (!o) return scene.module;
  return o->stored.direct & (FROM_HEAP | FROM_CODE) ||
         (scene.module && (o->written.loaded || o->freed.loaded ||
                           reach_has_foreign_word(request, o->written.direct | o->freed.direct)));
}

static cudaError_t copy_all(stream *s, const allocation *to, const allocation *from) {
  return transfer_copy(s, &(transfer){to->base, 0, from->base, 0, from->requested, 1});
}

static scene_array *take_in(stream *s, allocation *a) {
  scene_array *known = array_for(a);
  if (known || a->kind != IN_WINDOW || a->size > LARGEST_SEARCHED ||
      scene.arrays.count == MOST_ARRAYS || !LIST_MAKE_ROOM(scene.arrays) ||
      !(known = calloc(1, sizeof *known)))
    return known;
  *known = (scene_array){a->base, a->version, .original = a};
  scene.arrays.items[scene.arrays.count++] = known;
  scene.was_searched = false;
  return allocation_new(a->requested, BY_THE_RUNTIME, known->copies) ||
                 copy_all(s, known->copies[0], a)
             ? NULL
             : known;
}

static source_set sources_in_use(const kernel_origins *o) {
  return o->read.direct | o->written.direct | o->stored.direct | o->related.direct;
}

static bool note_variables(change *c, const kernel_origins *o) {
  const kernel *k = c->request.kernel;
  for (size_t i = 0; o->read.direct & FROM_VARIABLES && i < k->traits.variable_count; i++) {
    allocation *a;
    const ptx_variable *v = ptx_module_variable(k->program, k->traits.variables[i]);
    if (!ptx_is_virtual_table(v) &&
        (v->relocation_count || module_allocation(k->module, k->program, v->index, &a) ||
         a->kind != VARIABLE ||
         !LIST_ADD(c->variables, (scene_array){a->base, a->version, .original = a})))
      return false;
  }
  return true;
}

static bool keep_change(stream *s, const launch_request *r, const kernel_origins *o) {
  uint8_t *arguments = malloc(r->kernel->signature.bytes + 1);
  if (!arguments || !LIST_ADD(scene.changes, (change){.request = *r})) {
    free(arguments);
    return false;
  }
  change *c = &scene.changes.items[scene.changes.count - 1];
  c->request.arguments = memcpy(arguments, r->arguments, r->kernel->signature.bytes);
  for (size_t i = 0; i < o->word_count; i++) {
    allocation *a;
    word_meaning meaning =
        o->words[i] & sources_in_use(o) ? reach_meaning(reach_word(r, i), &a) : A_NUMBER;
    scene_array *given = meaning == AN_ALLOCATION ? take_in(s, a) : NULL;
    if ((meaning != A_NUMBER && !given) || !LIST_ADD(c->arrays, given)) return false;
    if (given) given->is_pointed_to |= o->words[i] & o->stored.direct;
  }
  return note_variables(c, o);
}

void scene_begin_change(stream *s, const launch_request *r) {
  const kernel *k = r->kernel;
  const kernel_origins *o = k->analysis ? analysis_origins(k->analysis) : NULL;
  scene_epoch();
  if (scene.is_lost || !o || o->varies || k->twin || r->cooperative || r->attribute_count ||
      (o->written.direct | o->stored.direct | o->stored.loaded | origins_followed(o)) &
          FROM_VARIABLES ||
      (scene.module && scene.module != k->module) || scene.changes.count == MOST_CHANGES ||
      holds_confine() || !keep_change(s, r, o))
    lose();
  else
    scene.module = k->module;
}

static void note_version(scene_array *a) {
  if (a->original) a->version = a->original->version;
}

void scene_end_change(void) {
  epoch++;
  LIST_EACH (each, scene.arrays) note_version(*each);
  if (scene.changes.count)
    LIST_EACH (v, scene.changes.items[scene.changes.count - 1].variables) note_version(v);
}

static bool is_near_any(uint64_t word, const address_list *addresses) {
  const uint64_t largest_heap = UINT64_C(1) << 34;
  LIST_EACH (each, *addresses) {
    if (word + largest_heap > *each && word < *each + largest_heap) return true;
  }
  return false;
}

// A pointer that the changes were given in memory would be device 0's on every device. Those to the
// heap and to code are known by the ones that they left.
static bool was_given_pointers(const scene_array *given, const scene_array *other) {
  const address_list *before = contents_addresses(given->copies[0], true);
  if (!before) return true;
  if (!before->count) return false;
  const address_list *after = other->original ? contents_addresses(other->original, true) : NULL;
  LIST_EACH (word, *before) {
    allocation *a;
    if (reach_meaning(*word, &a) != A_FOREIGN_ADDRESS ||
        (other->holds_pointers && (!after || is_near_any(*word, after))))
      return true;
  }
  return false;
}

static bool can_be_repeated(void) {
  size_t least = scene.changes.count;
  for (int device = 1; device < devices.count; device++)
    least = lesser(least, scene.repeated[device]);
  for (size_t i = least; i < scene.changes.count; i++)
    LIST_EACH (v, scene.changes.items[i].variables) {
      if (!is_unchanged(v)) return false;
    }
  LIST_EACH (given, scene.arrays) {
    LIST_EACH (other, scene.arrays) {
      if (!scene.was_searched && was_given_pointers(*given, *other)) return false;
    }
  }
  return scene.was_searched = true;
}

static bool make_copies(uint64_t which) {
  LIST_EACH (each, scene.arrays) {
    EACH_DEVICE (device, which) {
      allocation **copy = &(*each)->copies[device];
      if (!*copy && allocation_new((*each)->copies[0]->requested, BY_THE_RUNTIME, copy))
        return false;
    }
  }
  return true;
}

allocation *scene_copy_of(allocation *a, int device) {
  scene_array *known = device ? array_for(a) : NULL;
  return known ? known->copies[device] : a;
}

static bool read_everywhere(launch_plan *s, allocation *a, bool is_of_scene) {
  bool done = true;
  EACH_DEVICE (device, s->plan.devices)
    done =
        done && launch_plan_add_all(s, device, is_of_scene ? scene_copy_of(a, device) : a, false);
  return done;
}

static bool is_written(const launch_plan *s, const allocation *a) {
  LIST_EACH (use, s->plan.uses) {
    EACH_DEVICE (device, use->allocation == a ? s->plan.devices : 0) {
      if (use->by_device[device].writes.count || use->reductions.count) return true;
    }
  }
  return false;
}

static bool add_word(const launch_request *r, const kernel_origins *o, size_t index,
                     launch_plan *s) {
  allocation *a;
  source_set own = o->words[index];
  bool is_followed = own & (origins_followed(o) | o->related.loaded);
  word_meaning meaning =
      own & sources_in_use(o) ? reach_meaning(reach_word(r, index), &a) : A_NUMBER;
  if (meaning == A_NUMBER) return true;
  if (!a || own & o->stored.direct || (meaning == A_STRAY && own & o->read_unseen) ||
      (is_followed && (!array_for(a) || is_written(s, a) || own & o->stored.loaded)) ||
      (!is_followed && own & o->related.direct && array_for(a)))
    return false;
  if (is_followed && !array_for(a)->holds_pointers) {
    array_for(a)->holds_pointers = true;
    scene.was_searched = false;
  }
  argument_word word = {is_followed ? WORD_OBJECTS : WORD_POINTER,
                        8 * (uint32_t)index,
                        {.identity = a, .base = a->base}};
  return LIST_ADD(s->words, word) &&
         (!(is_followed || own & o->read_unseen) || read_everywhere(s, a, is_followed));
}

static bool add_unseen_reads(const launch_request *r, const kernel_origins *o, launch_plan *s) {
  const kernel *k = r->kernel;
  allocation *a;
  for (size_t i = s->words.count; i-- > 0;)
    if (s->words.items[i].kind == WORD_POINTER) LIST_REMOVE(s->words, i);
  for (size_t i = 0; i < o->word_count; i++)
    if (!add_word(r, o, i, s)) return false;
  for (size_t i = 0; o->read_unseen & FROM_VARIABLES && i < k->traits.variable_count; i++)
    if (module_allocation(k->module, k->program, k->traits.variables[i], &a) ||
        !read_everywhere(s, a, false))
      return false;
  LIST_EACH (each, scene.arrays) {
    if (origins_followed(o) && (*each)->is_pointed_to &&
        (is_written(s, (*each)->original) || !read_everywhere(s, (*each)->original, true)))
      return false;
  }
  return true;
}

void scene_complete_plan(const launch_request *r, launch_plan *s) {
  const kernel_origins *o = analysis_origins(r->kernel->analysis);
  bool has_objects = origins_followed(o);
  s->scene_epoch = scene_epoch();
  s->needs_rebase = false; // it stores no pointer, and those that it follows are its device's own
  if (has_objects && devices.are_lanes)
    s->why_opaque = WHY(SHARED_HEAP);
  else if ((has_objects && (scene.module != r->kernel->module || !make_copies(s->plan.devices))) ||
           !add_unseen_reads(r, o, s) || (has_objects && !can_be_repeated()))
    s->why_opaque = WHY(OBJECTS);
  s->epoch = allocations_epoch();
}

// It is ordered as a writer of all the arrays, which stand for the heap.
static bool plan_change(const change *c, int device, uint8_t *arguments, launch_plan *s) {
  part whole = part_whole(&c->request);
  whole.device = device;
  bool done = plan_add_part(&s->plan, whole);
  for (size_t i = 0; i < c->arrays.count; i++) {
    allocation *a = c->arrays.items[i] ? c->arrays.items[i]->copies[device] : NULL;
    if (!a) continue;
    memcpy(arguments + 8 * i, &a->base, sizeof a->base);
    done = done &&
           LIST_ADD(s->words, (argument_word){WORD_POINTER, 8 * (uint32_t)i, {a, .base = a->base}});
  }
  LIST_EACH (each, scene.arrays)
    done = done && launch_plan_add_all(s, device, (*each)->copies[device], true);
  LIST_EACH (v, c->variables) done = done && launch_plan_add_all(s, device, v->original, false);
  return done && plan_finish(&s->plan);
}

static cudaError_t repeat(const operation *reader, const change *c, int device) {
  launch_request request = c->request;
  launch_plan planned = {.plan.machine = &devices};
  launch_op l = {{reader->kind, reader->stream, .name = request.kernel->name}, .request = &request};
  uint8_t *arguments = malloc(request.kernel->signature.bytes + 1);
  TRY(allocated(arguments));
  request.arguments = memcpy(arguments, request.arguments, request.kernel->signature.bytes);
  cudaError_t status = allocated(plan_change(c, device, arguments, &planned));
  if (!status) status = parts_run(&l, &planned, AS_COMPILED, UNREPORTED);
  launch_plan_free(&planned);
  free(arguments);
  return status;
}

cudaError_t scene_catch_up(const operation *reader, uint64_t which_devices) {
  EACH_DEVICE (device, which_devices & ~set_of(0)) {
    if (scene.repeated[device] == scene.changes.count) continue;
    TRY(allocated(make_copies(set_of(device))));
    LIST_EACH (each, scene.arrays) {
      if (!((*each)->begun & set_of(device)))
        TRY(copy_all(reader->stream, (*each)->copies[device], (*each)->copies[0]));
      (*each)->begun |= set_of(device);
    }
    for (; scene.repeated[device] < scene.changes.count; scene.repeated[device]++)
      TRY(repeat(reader, &scene.changes.items[scene.repeated[device]], device));
  }
  return cudaSuccess;
}
