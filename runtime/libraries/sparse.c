// cuSPARSE's products of a matrix in compressed rows are split by rows. Each part gets only the
// rows of the dense factor that its entries name. All other calls gather.
#include "runtime/execute/record.h"
#include "runtime/libraries/blas_arrays.h"
#include "runtime/libraries/gathered.h"
#include "runtime/libraries/sparse_product.h"
#include "runtime/order/hold.h"
#include "runtime/policy/choice.h"
#include "runtime/regions/box.h"

enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 2, EXECUTION_FAILED = 6, BY_ROWS = 2 };

// Under `auto`, a matrix is cut only once it has been used so often unchanged.
enum { USES_TO_CUT = 3 };

// The operands that differ from part to part by more than their dimensions say.
enum { OFFSETS, OWN_OFFSETS, INDICES, VALUES, FACTOR, UNEVEN_OPERANDS, RESULT = UNEVEN_OPERANDS };

// What the last products of a cut needed, so that the next like them need not work it out.
typedef struct {
  array_call call; // without what this adds to it
  int64_t cut_number, version;
  bytemap of_parts[UNEVEN_OPERANDS][MAX_DEVICES];
  int64_t buffer_bytes;
} product_needs;

enum { NEEDS_KEPT = 32 };

typedef struct {
  library_op op; // first
  sparse_product product;
  const sparse_cut *cut;
} sparse_op;

static int64_t handles[MAX_DEVICES], needs_found;
static const library_function *destroy;
static table histories;
static product_needs *known_needs[NEEDS_KEPT]; // a ring
static allocation *buffer;

static operand *add_array(const library_call *call, array_call *s, int word, int64_t bytes,
                          int64_t count) {
  operand *o = &s->operands[s->operand_count++];
  *o = (operand){word, (uint64_t)call->words[word], .element_bytes = bytes, .access = READS,
                 .along = {{NO_AXIS, bytes, count}}};
  return o;
}

// Whether a step along the sparse matrix's rows, or its columns, is one of the dense one's leading
// dimension.
static bool is_across(const dense_matrix *m, bool is_transposed) {
  return (m->order == BY_ROWS) != is_transposed;
}

static bool add_dense(const library_call *call, array_call *s, int word, const dense_matrix *m,
                      int axis, bool across) {
  operand *o = add_array(call, s, word, type_bytes(m->type), 0);
  o->access = word == SPARSE_RESULT ? READS | WRITES : READS | BACKED;
  return m->leading >= s->extent[across ? ROLE_N : axis] &&
         operand_add_dimension(o, s, axis, across ? m->leading : 1) &&
         operand_add_dimension(o, s, ROLE_N, across ? 1 : m->leading);
}

// Its offsets stand in for the parts' own until it has a cut.
static bool describe(const library_call *call, const sparse_product *p, array_call *s) {
  const double instructions_for_an_entry = 12;
  const sparse_pattern *pattern = &p->pattern;
  int64_t scalar_bytes =
      type_bytes((int)call->words[parameter_named(call->function, "computeType")]);
  *s = (array_call){{[ROLE_BATCH] = 1,
                     [ROLE_N] = p->result.columns,
                     [ROLE_M] = pattern->rows,
                     [ROLE_K] = pattern->columns},
                    1,
                    .has_fixed_shares = true,
                    .instructions = instructions_for_an_entry * (double)pattern->entries *
                                    (double)p->result.columns};
  for (int i = OFFSETS; i <= OWN_OFFSETS; i++)
    add_array(call, s, SPARSE_OFFSETS, pattern->index_bytes, pattern->rows + 1);
  add_array(call, s, SPARSE_INDICES, pattern->index_bytes, pattern->entries);
  add_array(call, s, SPARSE_VALUES, type_bytes(p->value_type), pattern->entries);
  if (!scalar_bytes || type_bytes(p->value_type) < 4 ||
      !add_dense(call, s, SPARSE_FACTOR, &p->factor, ROLE_K,
                 is_across(&p->factor, p->is_factor_transposed)) ||
      !add_dense(call, s, SPARSE_RESULT, &p->result, ROLE_M, is_across(&p->result, false)))
    return false;
  if (p->pointer_mode) add_array(call, s, p->alpha, scalar_bytes, 1);
  if (p->pointer_mode) add_array(call, s, p->beta, scalar_bytes, 1);
  return true;
}

// Adds the elements of an operand from `first` up to `end` along its first dimension.
static bool add_stretch(bytemap *bytes, const operand *o, int64_t first, int64_t end) {
  const allocation *a = allocation_at(o->address);
  const dimension *along = o->along;
  box b = {(int64_t)(o->address - a->base) + first * along->stride,
           (uint64_t)o->element_bytes,
           along[1].count > 1 ? 2 : 1,
           {{(uint64_t)along->stride, (uint64_t)(end - first)},
            {(uint64_t)along[1].stride, (uint64_t)along[1].count}}};
  return boxes_add(bytes, &b, 1, a->size);
}

static bool find_bytes(product_needs *n, const sparse_cut *cut, const array_call *s, int i) {
  bool done = add_stretch(&n->of_parts[OWN_OFFSETS][i], &s->operands[OWN_OFFSETS],
                          cut->first_rows[i] + i, cut->first_rows[i + 1] + i + 1);
  for (int which = INDICES; which <= VALUES; which++)
    done = done && add_stretch(&n->of_parts[which][i], &s->operands[which], cut->first_entries[i],
                               cut->first_entries[i + 1]);
  for (bytemap_cursor at = {.map = &cut->named[i]}; done && bytemap_next(&at);)
    for (uint64_t row = 0; done && row < at.rect.rows; row++) {
      byte_range columns = rect_row(at.rect, row);
      done = add_stretch(&n->of_parts[FACTOR][i], &s->operands[FACTOR], (int64_t)columns.begin,
                         (int64_t)columns.end);
    }
  return done;
}

static int find_buffer_bytes(const sparse_op *j, int64_t rows, int64_t entries, int64_t *most) {
  const library_call *call = j->op.call;
  int64_t words[MAX_ARGUMENTS], bytes = 0;
  memcpy(words, call->words, sizeof words);
  words[j->product.buffer] = (int64_t)&bytes;
  int status = sparse_call(library_sibling(call->function, j->product.is_of_vectors
                                                               ? "cusparseSpMV_bufferSize"
                                                               : "cusparseSpMM_bufferSize"),
                           &j->product, rows, entries, words);
  *most = bytes > *most ? bytes : *most;
  return status;
}

static void free_needs(product_needs **n) {
  for (int which = 0; *n && which < UNEVEN_OPERANDS; which++)
    for (int i = 0; i < MAX_DEVICES; i++) bytemap_free(&(*n)->of_parts[which][i]);
  free(*n);
  *n = NULL;
}

// NULL if the library refuses a part, or for want of memory.
static const product_needs *find_needs(const sparse_op *j, const array_call *s) {
  const sparse_cut *cut = j->cut;
  for (product_needs **n = known_needs; n < known_needs + NEEDS_KEPT; n++)
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference only costs time
    if (*n && (*n)->cut_number == cut->number && memcmp(&(*n)->call, s, sizeof *s) == 0) return *n;
  product_needs **slot = &known_needs[needs_found++ % NEEDS_KEPT];
  free_needs(slot);
  product_needs *n = *slot = calloc(1, sizeof *n);
  bool done = n && !find_buffer_bytes(j, cut->pattern.rows, cut->pattern.entries, &n->buffer_bytes);
  for (int i = 0; done && i < cut->width; i++)
    done = find_bytes(n, cut, s, i) &&
           !find_buffer_bytes(j, cut->first_rows[i + 1] - cut->first_rows[i],
                              cut->first_entries[i + 1] - cut->first_entries[i], &n->buffer_bytes);
  if (!done) {
    free_needs(slot);
    return NULL;
  }
  n->call = *s;
  n->cut_number = cut->number;
  n->version = needs_found;
  return n;
}

// The program's own buffer may hold what was prepared for the whole.
static bool apply_cut(const sparse_op *j, array_call *s) {
  const sparse_cut *cut = j->cut;
  operand *own = &s->operands[OWN_OFFSETS];
  own->argument = SPARSE_OWN_OFFSETS;
  own->address = cut->own_offsets->base;
  own->along->count += cut->width - 1;
  s->version = j->op.call->words[parameter_named(j->op.call->function, "alg")];
  const product_needs *n = find_needs(j, s);
  if (!n) return false;
  for (int which = 0; which < UNEVEN_OPERANDS; which++)
    s->operands[which].of_parts = n->of_parts[which];
  s->version = n->version;
  if (buffer && buffer->size <= (uint64_t)n->buffer_bytes) {
    allocation_free(buffer);
    buffer = NULL;
  }
  if (!buffer &&
      allocation_new(2 * (uint64_t)n->buffer_bytes + 1, BY_THE_RUNTIME, &buffer) != cudaSuccess)
    return false;
  s->operands[s->operand_count++] = (operand){
      j->product.buffer, buffer->base, .element_bytes = n->buffer_bytes + 1, .access = SCRATCH};
  return true;
}

static cudaError_t run_part(library_op *base, library_part *p) {
  const sparse_op *j = (const sparse_op *)base;
  const library_function *f = base->call->function;
  const sparse_cut *cut = j->cut;
  int64_t *handle = &handles[p->queue->device], *words = p->words;
  int64_t rows = cut->pattern.rows, entries = cut->pattern.entries;
  if (!*handle) TRY(LIBRARY_DO(library_sibling(f, "cusparseCreate"), (int64_t)handle));
  destroy = library_sibling(f, "cusparseDestroy");
  TRY(LIBRARY_DO(library_sibling(f, "cusparseSetStream"), words[0] = *handle, p->stream));
  TRY(LIBRARY_DO(library_sibling(f, "cusparseSetPointerMode"), *handle, j->product.pointer_mode));
  if (p->share.axis != NO_AXIS) {
    int64_t first = cut->first_entries[p->share.index];
    rows = p->share.count;
    entries = cut->first_entries[p->share.index + 1] - first;
    words[SPARSE_OFFSETS] =
        words[SPARSE_OWN_OFFSETS] + (p->share.first + p->share.index) * cut->pattern.index_bytes;
    words[SPARSE_INDICES] += first * cut->pattern.index_bytes;
    words[SPARSE_VALUES] += first * type_bytes(j->product.value_type);
  }
  base->call->status = sparse_call(f, &j->product, rows, entries, words);
  return cudaSuccess;
}

// Like the cut of a dense product, this depends on no timing. The rows alone say where the cuts
// are.
static cudaError_t find_cut(sparse_op *j, const array_call *s, const reason **why_not) {
  plan *whole;
  call_plans_tidy();
  TRY(call_plan(s, NO_AXIS, &whole));
  bool is_auto = settings.split == SPLIT_AUTO;
  *why_not = whole->uses_host_memory                                          ? WHY(HOST_OPERANDS)
             : array_call_width(&devices, s, ROLE_M) < 2                      ? WHY(TOO_SMALL)
             : settings.split == SPLIT_NEVER || record_is_open()              ? WHY(SPLIT_NEVER)
             : is_auto && !choice_is_to_group(whole, SHORTEST_PART_OF_A_CALL) ? WHY(NO_GAIN)
                                                                              : NULL;
  if (*why_not) return cudaSuccess;
  sparse_cut *cut = sparse_cut_for(&j->product.pattern);
  TRY(allocated(cut));
  bool is_due = !cut->was_tried && cut->uses >= (is_auto ? USES_TO_CUT : 1);
  if (is_due && holds_end_soon()) TRY(sparse_cut_make(cut, s, ROLE_M));
  j->cut = cut;
  *why_not = cut->number                          ? NULL
             : cut->uses < USES_TO_CUT && is_auto ? WHY(NEW_MATRIX)
                                                  : WHY(ODD_LAYOUT);
  return cudaSuccess;
}

static cudaError_t run(library_call *call, stream *s) {
  sparse_op j = {.op = {.call = call, .run = run_part}};
  array_call whole;
  const reason *why_not = NULL;
  if (call->function->action != SPARSE_PRODUCT) return gathered_run(call, s);
  if (!sparse_read(call, &j.product) || !describe(call, &j.product, &whole))
    why_not = WHY(ODD_ARGUMENTS);
  else if (!call_is_located(&whole))
    why_not = WHY(STRAY_OPERAND);
  else
    TRY(find_cut(&j, &whole, &why_not));
  if (!why_not && !apply_cut(&j, &whole)) why_not = WHY(ODD_ARGUMENTS);
  if (why_not) return gathered_run_because(call, s, why_not);
  j.op.whole = &whole;
  j.op.methods[j.op.method_count++] = (method){.stages = {{&whole, ROLE_M}}};
  j.op.preparation = library_preparation(handles);
  TRY(allocated((j.op.history = call_history_in(&histories, call, &whole))));
  return library_op_run(&j.op, s);
}

static void unbind(void) {
  library_close_handles(handles, destroy);
  call_histories_forget(&histories);
}

static void close_devices(void) {
  unbind();
  for (int i = 0; i < NEEDS_KEPT; i++) free_needs(&known_needs[i]);
  if (buffer) allocation_free(buffer);
  buffer = NULL;
  sparse_cuts_close();
  gathered_close();
}

const library sparse_library = {.name = "cuSPARSE",
                                .host_symbol = "mgpu_cusparse_on_host",
                                .unavailable = NOT_INITIALIZED,
                                .out_of_memory = ALLOC_FAILED,
                                .failed = EXECUTION_FAILED,
                                .handle = gathered_take,
                                .run = run,
                                .close = close_devices,
                                .unbind = unbind};
