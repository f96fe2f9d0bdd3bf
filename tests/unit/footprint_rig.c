#include "tests/unit/footprint_rig.h"
#include "runtime/device/cpu/interpreter/interpreter.h"
#include "runtime/mgpu.h"
#include "runtime/ptx/ir.h"
#include "tests/unit/check.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { GAP = 1 << 16, WINDOW = 1 << 30, SHARED_BYTES = 1 << 15, READ = 1, WRITTEN = 2 };

typedef struct {
  footprint_target target;
  uint8_t *touched;
} rig_target;

static struct {
  ptx_program *program;
  interpreter_module *module;
  kernel_analysis *analysis;
  char *window;
  size_t window_used, target_count, variable_count;
  rig_target targets[RIG_MAX_TARGETS]; // the variables first, and in ascending order
  bool refuses_bounds;
  rig_result result;
} rig;

static void *add_target(size_t bytes, bool is_variable) {
  CHECK(rig.target_count < RIG_MAX_TARGETS && rig.window_used + bytes + 2 * (size_t)GAP < WINDOW);
  rig_target *added = &rig.targets[rig.target_count++];
  char *base = rig.window + rig.window_used + GAP;
  rig.window_used += (bytes / GAP + 2) * GAP;
  added->target = (footprint_target){added, (uintptr_t)base, bytes,
                                     is_variable ? (void *)added : (void *)&rig, false};
  added->touched = malloc(bytes + 1);
  return memset(base, 0, bytes);
}

void *rig_buffer(size_t bytes) {
  return add_target((bytes + 31) / 32 * 32, false);
}

void *rig_variable(const char *name) {
  for (size_t i = 0; i < rig.variable_count; i++)
    if (!strcmp(ptx_variable_at(rig.program, i).name, name))
      return (void *)(uintptr_t)rig.targets[i].target.base;
  check_fail(__FILE__, __LINE__, "no variable %s", name);
}

void rig_refuse_bounds(void) {
  rig.refuses_bounds = true;
}

static void forget_result(void) {
  footprints_free(&rig.result.prints);
  rig.result = (rig_result){.writes_disjoint = true, .is_same_apart = true};
}

void rig_load_text(const char *text) {
  forget_result();
  analysis_free(rig.analysis);
  if (rig.module) interpreter_unload(rig.module);
  if (rig.program) ptx_free(rig.program);
  while (rig.target_count) free(rig.targets[--rig.target_count].touched);
  char *window = rig.window ? rig.window
                            : mmap(NULL, WINDOW, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(window != MAP_FAILED);
  memset(&rig, 0, sizeof rig);
  rig.window = window;
  ptx_error error;
  rig.program = ptx_from_text(text, strlen(text), &error);
  CHECK_THAT(rig.program, "%s", error.text);
  void *placed[RIG_MAX_TARGETS];
  for (; rig.variable_count < ptx_variable_count(rig.program); rig.variable_count++) {
    const ptx_variable *variable = ptx_module_variable(rig.program, rig.variable_count);
    void *storage = placed[rig.variable_count] = add_target(variable->size, true);
    if (variable->initial_size) memcpy(storage, variable->initial, variable->initial_size);
  }
  CHECK((rig.module = interpreter_load(rig.program, placed)));
}

void rig_load(const char *path) {
  static char *text;
  char full[4096];
  snprintf(full, sizeof full, "%s/tests/%s", getenv("BUILD") ? getenv("BUILD") : "build", path);
  FILE *file = fopen(path[0] == '/' ? path : full, "r");
  CHECK_THAT(file, "cannot open %s", full);
  char *earlier = text;
  size_t room = 0;
  text = NULL;
  CHECK(getdelim(&text, &room, 0, file) > 0);
  fclose(file);
  rig_load_text(text);
  free(earlier);
}

static const ptx_function *analyse(const char *name) {
  ptx_error error;
  const ptx_function *kernel = ptx_kernel(rig.program, name, &error);
  CHECK_THAT(kernel, "%s: %s", name, error.text);
  analysis_free(rig.analysis);
  CHECK((rig.analysis = analysis_new(rig.program, kernel)));
  return kernel;
}

const kernel_traits *rig_traits(const char *kernel) {
  analyse(kernel);
  return analysis_traits(rig.analysis);
}

static rig_target *target_near(uint64_t address, uint64_t margin) {
  for (rig_target *each = rig.targets; each < rig.targets + rig.target_count; each++)
    if (address + margin - each->target.base < each->target.size + 2 * margin) return each;
  return NULL;
}

static bool find(void *context, uint64_t address, footprint_target *out) {
  (void)context;
  const rig_target *found = target_near(address, GAP / 2);
  if (found) *out = found->target;
  return found;
}

static bool next(void *context, uint64_t address, footprint_target *out) {
  (void)context;
  for (size_t i = 0; i < rig.target_count; i++) {
    *out = rig.targets[i].target;
    if (out->base + out->size > address) return true;
  }
  return false;
}

static bool variable(void *context, size_t index, footprint_target *out) {
  (void)context;
  *out = rig.targets[index].target;
  return true;
}

static bool bounds(void *context, const footprint_target *target, const bytemap *bytes,
                   unsigned width, bool is_signed, bool are_pointers, int64_t *least,
                   int64_t *greatest) {
  (void)context;
  rig.result.questions++;
  *least = INT64_MAX, *greatest = INT64_MIN;
  for (bytemap_cursor at = {.map = bytes}; bytemap_next(&at);) {
    CHECK(at.rect.offset % width == 0 && at.rect.width % width == 0);
    for (uint64_t i = 0; i < at.rect.rows * at.rect.width; i += width) {
      uint64_t offset = at.rect.offset + i / at.rect.width * at.rect.pitch + i % at.rect.width;
      uint64_t bits = 0;
      memcpy(&bits, (void *)(uintptr_t)(target->base + offset), width);
      unsigned spare = 64 - 8 * width;
      int64_t number = is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
      if (are_pointers && !number) continue;
      if (are_pointers && !target_near(bits, GAP / 2)) return false;
      if (number < *least) *least = number;
      if (number > *greatest) *greatest = number;
    }
  }
  return *least <= *greatest;
}

static bool permits(void *context, uint64_t address, bool write, uint64_t *begin, uint64_t *end) {
  (void)context;
  const rig_target *found = target_near(address, 0);
  if (found) found->touched[address - found->target.base] |= write ? WRITTEN : READ;
  *begin = address, *end = address + 1;
  return found;
}

static const footprint_use *use_in(const footprint *print, uint64_t base) {
  for (size_t i = 0; i < print->use_count; i++)
    if (print->uses[i].target.base == base) return &print->uses[i];
  return NULL;
}

const footprint_use *rig_use(const rig_result *result, int part, const void *target) {
  return use_in(&result->prints.parts[part], (uintptr_t)target);
}

static bool is_reduced(const footprint_use *use, uint64_t offset) {
  for (size_t i = 0; i < use->reduction_count; i++)
    if (bytemap_at(&use->reductions[i].bytes, offset, NULL)) return true;
  return false;
}

static void compare_touched(const char *kernel, int part, size_t index) {
  const rig_target *each = &rig.targets[index];
  const footprint_use *use = rig_use(&rig.result, part, (void *)(uintptr_t)each->target.base);
  if (index < rig.variable_count && strstr(ptx_variable_at(rig.program, index).name, "$str"))
    return;
  for (uint64_t offset = 0; offset < each->target.size; offset++) {
    int touched = each->touched[offset];
    if (!touched) continue;
    bool reduced = use && is_reduced(use, offset);
    bool may_read = use && bytemap_at(&use->reads, offset, NULL);
    bool may_write = use && bytemap_at(&use->writes, offset, NULL);
    CHECK_THAT(reduced || ((may_read || !(touched & READ)) && (may_write || !(touched & WRITTEN))),
               "%s: part %d touches byte %zu of target %zu outside its footprint", kernel, part,
               (size_t)offset, index - rig.variable_count);
    rig.result.real_reads += touched & READ && (may_read || !reduced);
    rig.result.real_writes += (touched & WRITTEN) != 0;
  }
}

static void run_part(const ptx_function *kernel, const footprint_query *query, uint8_t *arguments,
                     int part) {
  interpreter_launch launch = {.kernel = kernel,
                               .arguments = arguments,
                               .shared_bytes = SHARED_BYTES,
                               .world = {.permits = permits}};
  struct mgpu_part share;
  for (int axis = 0; axis < 3; axis++) {
    launch.grid[axis] = query->parts[part].count[axis];
    launch.block[axis] = query->block[axis];
    share.first[axis] = query->parts[part].first[axis];
    share.elsewhere[axis] = query->grid[axis] - query->parts[part].count[axis];
  }
  if (kernel->has_part)
    memcpy(arguments + ptx_parameter_offset(kernel, kernel->parameter_count - 1), &share,
           sizeof share);
  for (size_t i = 0; i < rig.target_count; i++)
    memset(rig.targets[i].touched, 0, rig.targets[i].target.size);
  interpreter_result ran = interpreter_run(rig.module, &launch);
  CHECK_THAT(ran.status == INTERPRETER_OK, "%s: %s", kernel->name, ran.message);
  rig.result.real_instructions += (double)ran.instructions;
  for (size_t i = 0; i < rig.target_count; i++) compare_touched(kernel->name, part, i);
}

static uint64_t bytes_written(const footprint_use *use) {
  uint64_t bytes = bytemap_bytes(&use->writes);
  for (size_t i = 0; i < use->reduction_count; i++)
    bytes += bytemap_bytes(&use->reductions[i].bytes);
  return bytes;
}

static void add_up(int part) {
  rig_result *all = &rig.result;
  const footprint *print = &all->prints.parts[part];
  all->instructions += print->instructions;
  for (const footprint_use *use = print->uses; use && use < print->uses + print->use_count; use++) {
    all->reads += bytemap_bytes(&use->reads);
    all->writes += bytes_written(use);
    for (int earlier = 0; earlier < part; earlier++) {
      const footprint_use *other = rig_use(all, earlier, (void *)(uintptr_t)use->target.base);
      bytemap both = {0};
      CHECK(!other || bytemap_intersect(&both, &use->writes, &other->writes));
      all->writes_disjoint &= !both.count;
      bytemap_free(&both);
    }
  }
}

static footprint_query query_for(const rig_launch *launch, const uint8_t *arguments,
                                 footprint_blocks *parts) {
  footprint_query query = {.arguments = arguments, .parts = parts, .part_count = launch->parts};
  footprint_blocks all = {0};
  for (int axis = 0; axis < 3; axis++) {
    all.count[axis] = query.grid[axis] = launch->grid[axis] ? launch->grid[axis] : 1;
    query.block[axis] = launch->block[axis] ? launch->block[axis] : 1;
  }
  uint64_t layers = query.grid[launch->axis];
  for (int part = 0; part < launch->parts; part++) {
    parts[part] = all;
    parts[part].first[launch->axis] = (uint32_t)(layers * part / launch->parts);
    parts[part].count[launch->axis] =
        (uint32_t)(layers * (part + 1) / launch->parts - layers * part / launch->parts);
  }
  return query;
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

// Returns the microseconds that it took.
static double evaluate(const footprint_query *query, launch_footprints *out) {
  footprint_memory memory = {NULL, find, next, variable, rig.refuses_bounds ? NULL : bounds};
  double start = microseconds();
  CHECK(footprints_evaluate(rig.analysis, query, &memory, out));
  return microseconds() - start;
}

static bool have_same_bytes(const bytemap *a, const bytemap *b) {
  bytemap both = {0};
  CHECK(bytemap_intersect(&both, a, b));
  bool same = bytemap_bytes(&both) == bytemap_bytes(a) && bytemap_bytes(a) == bytemap_bytes(b);
  bytemap_free(&both);
  return same;
}

static void compare_apart(footprint_query query, int part) {
  rig_result *all = &rig.result;
  launch_footprints alone;
  query.parts += part;
  query.part_count = 1;
  all->microseconds_apart += evaluate(&query, &alone);
  CHECK(!alone.why_opaque && (!alone.unmovable || all->unmovable));
  all->is_same_apart &= alone.parts->use_count == all->prints.parts[part].use_count;
  for (size_t i = 0; i < alone.parts->use_count; i++) {
    const footprint_use *own = &alone.parts->uses[i];
    const footprint_use *shared = use_in(&all->prints.parts[part], own->target.base);
    all->reads_apart += bytemap_bytes(&own->reads);
    all->writes_apart += bytes_written(own);
    all->is_same_apart &= shared && have_same_bytes(&own->reads, &shared->reads) &&
                          have_same_bytes(&own->writes, &shared->writes) &&
                          bytes_written(own) == bytes_written(shared) &&
                          own->write_widths == shared->write_widths;
  }
  footprints_free(&alone);
}

const rig_result *rig_split(rig_launch launch) {
  const ptx_function *kernel = analyse(launch.kernel);
  uint8_t arguments[4096] = {0};
  for (size_t i = 0; i + kernel->has_part < kernel->parameter_count; i++) {
    uint64_t size = kernel->parameters[i]->size, *given = &launch.arguments[i];
    memcpy(arguments + ptx_parameter_offset(kernel, i),
           size > 8 ? (void *)(uintptr_t)*given : given, size);
  }
  if (!launch.parts) launch.parts = 4;
  forget_result();
  rig_result *all = &rig.result;
  footprint_blocks parts[RIG_MAX_PARTS];
  footprint_query query = query_for(&launch, arguments, parts);
  evaluate(&query, &all->prints); // warms the caches
  if (launch.is_scouted) {
    analysis_want_sites(rig.analysis, NULL);
    query.slice = &analysis_scout(rig.analysis)->slice;
    query.view = BESIDE_SITES;
    launch.predicts_only = true;
  }
  forget_result();
  all->microseconds = evaluate(&query, &all->prints);
  all->why_opaque = all->prints.why_opaque;
  all->unmovable = all->prints.unmovable;
  for (int part = 0; part < launch.parts; part++) add_up(part);
  for (int part = 0; !all->why_opaque && part < launch.parts; part++) compare_apart(query, part);
  for (int part = 0; !launch.predicts_only && !all->why_opaque && part < launch.parts; part++)
    if (parts[part].count[launch.axis]) run_part(kernel, &query, arguments, part);
  return all;
}
