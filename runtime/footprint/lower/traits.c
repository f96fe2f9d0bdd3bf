// What holds for every launch: whether blocks may talk, and which argument words may be pointers
// or are textures.
#include "runtime/footprint/lower/flow.h"

static void check_access(flow *code, const step *at) {
  if (!is_global(at) || at->access > ACCESS_WRITE) return;
  if (ptx_has(at->from, PTX_MOD_VOLATILE) || ptx_has(at->from, PTX_MOD_CV))
    flow_keep_whole(code, WHY(VOLATILE_ACCESS));
  else if (ptx_has_any(at->from, PTX_MOD_VOLATILE, PTX_MOD_SYS))
    flow_keep_whole(code, WHY(ORDERED_ACCESS));
}

static bool may_differ_by_run(const step *at) {
  if (at->kind == STEP_SPECIAL) return at->index == PTX_SPECIAL_WARPID || flow_is_clock(at->index);
  if (at->kind == STEP_ACCESS && at->access > ACCESS_WRITE)
    return !is_global(at) || at->op >= REDUCE_COUNT;
  return at->from && (at->from->opcode == PTX_OP_ACTIVEMASK || at->from->opcode == PTX_OP_ELECT);
}

static void check_special(flow *code, const step *at) {
  if (at->index == PTX_SPECIAL_SMID || at->index == PTX_SPECIAL_NSMID)
    flow_keep_whole(code, WHY(MULTIPROCESSOR));
  if (at->index == PTX_SPECIAL_GRIDID) flow_keep_whole(code, WHY(LAUNCH_NUMBER));
  if (at->index == PTX_SPECIAL_ENVREG1 || at->index == PTX_SPECIAL_ENVREG2)
    flow_refuse(code, WHY(GRID_BARRIER));
}

// Reading one address again and again, past the nearest cache, is waiting for another block.
static void check_polling(flow *code) {
  LIST_EACH (block, code->blocks)
    for (uint32_t i = block->first; block->loop && i < block->end; i++) {
      const step *at = &code->steps.items[i];
      code->current = at->from;
      if (at->kind == STEP_ACCESS && is_global(at) && at->from->opcode == PTX_OP_LD &&
          ptx_has_any(at->from, PTX_MOD_CG, PTX_MOD_CV) &&
          !flow_may_advance(code, at->in[0], block->loop))
        flow_keep_whole(code, WHY(POLLING));
    }
}

bool flow_sees_changes(const ptx_instruction *instruction) {
  if (instruction->space == PTX_SHARED) return false;
  return instruction->opcode == PTX_OP_ATOM ||
         (instruction->opcode == PTX_OP_LD &&
          (ptx_has_any(instruction, PTX_MOD_VOLATILE, PTX_MOD_SYS) ||
           ptx_has(instruction, PTX_MOD_CG) || ptx_has(instruction, PTX_MOD_CV)));
}

bool flow_is_clock(uint32_t special) {
  return special >= PTX_SPECIAL_CLOCK && special <= PTX_SPECIAL_GLOBALTIMER_HI;
}

// With a fence in the loop, even a plain load is made anew.
static bool may_poll(const flow *code, const step *at, uint32_t loop) {
  return code->traits.why_whole && at->kind == STEP_ACCESS && is_global(at) &&
         (at->access == ACCESS_READ || at->access == ACCESS_UPDATE ||
          (at->access == ACCESS_REDUCE && at->op >= REDUCE_COUNT)) &&
         (flow_sees_changes(at->from) || !flow_may_advance(code, at->in[0], loop));
}

static void find_waits(flow *code) {
  code->traits.may_wait = code->traits.lingers = false;
  LIST_EACH (block, code->blocks)
    for (uint32_t i = block->first; block->loop && i < block->end; i++) {
      const step *at = &code->steps.items[i];
      code->traits.lingers |= at->kind == STEP_SPECIAL && flow_is_clock(at->index);
      code->traits.may_wait |= may_poll(code, at, block->loop);
    }
}

typedef enum { NOT_YET, STORED, WAITED, REREAD } reread_stage;

static reread_stage stage_after(const step *at, reread_stage stage) {
  bool is_access = at->kind == STEP_ACCESS && is_global(at);
  bool reads = is_access && (at->access == ACCESS_READ || at->access == ACCESS_UPDATE);
  if (stage == NOT_YET) return is_access && at->access != ACCESS_READ ? STORED : stage;
  if (stage == STORED) return at->kind == STEP_BARRIER ? WAITED : stage;
  return reads ? REREAD : stage;
}

// Some programs take __syncthreads() for a barrier of the whole grid, and get away with it.
static bool rereads_after_barrier(flow *code) {
  reread_stage *on_entry = ARENA_NEW(&code->memory, reread_stage, code->blocks.count);
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 0; i < code->blocks.count; i++) {
      const flow_block *block = &code->blocks.items[i];
      reread_stage stage = on_entry[i];
      for (uint32_t j = block->first; j < block->end; j++)
        stage = stage_after(&code->steps.items[j], stage);
      if (stage == REREAD) return true;
      for (int j = 0; j < block->next_count; j++)
        if (on_entry[block->next[j]] < stage) {
          on_entry[block->next[j]] = stage;
          changed = true;
        }
    }
  }
  return false;
}

// The inputs of which the result is a copy.
static input_set copied_inputs(const step *at, const void *context) {
  const flow *code = context;
  if (at->bits != 64 || code->registers.items[at->result].bits != 64) return NO_INPUTS;
  if (at->kind == STEP_MOVE || at->kind == STEP_CONVERT) return FIRST_INPUT;
  return at->kind == STEP_SELECT ? DATA_INPUTS : NO_INPUTS;
}

// A format must be a literal, and must not make the driver follow a pointer.
static void check_formats(flow *code) {
  bool *formats = flow_new_marks(code);
  LIST_EACH (at, code->steps) formats[at->in[0]] |= at->kind == STEP_PRINT;
  flow_mark_sources(code, formats, copied_inputs, code);
  LIST_EACH (at, code->steps) {
    if (!formats[at->result] || copied_inputs(at, code)) continue;
    const ptx_variable *format =
        at->kind == STEP_VARIABLE ? code->variables.items[at->index] : NULL;
    if (!format || !strstr(format->name, "$str") || ptx_formats_a_string(format))
      flow_refuse(code, WHY(PRINTED_STRING));
  }
}

// A handle differs from device to device, so nothing but sampling may see it.
static void check_handles_stay_hidden(flow *code, const bool *is_texture_word, const bool *needed) {
  bool *exposed = flow_new_marks(code);
  LIST_EACH (at, code->steps) {
    input_set hidden = at->kind == STEP_SAMPLE ? FIRST_INPUT : copied_inputs(at, code);
    for (int i = 0; (at->kind >= STEP_STORE || needed[at->result]) && i < 3; i++)
      exposed[at->in[i]] |= !(hidden >> i & 1);
  }
  flow_mark_sources(code, exposed, copied_inputs, code);
  LIST_EACH (at, code->steps) {
    uint32_t first, end;
    if (!exposed[at->result] || !flow_argument_span(code, at, &first, &end)) continue;
    for (; first < end; first++)
      if (is_texture_word[first / 8]) flow_refuse(code, WHY(TEXTURE_AS_NUMBER));
  }
}

static void find_texture_words(flow *code, const bool *needed) {
  bool *handles = flow_new_marks(code);
  bool *is_texture_word = ARENA_NEW(&code->memory, bool, code->argument_bytes / 8 + 1);
  LIST_EACH (at, code->steps) handles[at->in[0]] |= at->kind == STEP_SAMPLE;
  flow_mark_sources(code, handles, copied_inputs, code);
  LIST_EACH (at, code->steps) {
    if (!handles[at->result]) continue;
    code->current = at->from;
    input_set copied = copied_inputs(at, code);
    bool is_argument = at->kind == STEP_ARGUMENT && at->bits == 64 && at->number % 8 == 0;
    for (int i = 0; i < 2; i++)
      if (copied >> i & 1 && code->registers.items[at->in[i]].is_constant) copied = NO_INPUTS;
    if (!copied && !is_argument) flow_refuse(code, WHY(STORED_TEXTURE));
    if (copied || is_texture_word[at->number / 8]) continue;
    is_texture_word[at->number / 8] = true;
    ARENA_ADD(&code->memory, code->texture_words, (uint32_t)at->number);
  }
  if (code->texture_words.count) check_handles_stay_hidden(code, is_texture_word, needed);
}

// The inputs that may be the base of the result, if that is an address or a part of one.
static input_set base_inputs(const step *at, const void *context) {
  (void)context;
  if (at->bits != 64) return NO_INPUTS;
  switch (at->kind) {
  case STEP_MOVE:
  case STEP_CONVERT: return FIRST_INPUT;
  case STEP_ADD:
  case STEP_SUBTRACT:
  case STEP_AND:
  case STEP_OR:
  case STEP_MINIMUM:
  case STEP_MAXIMUM:
  case STEP_SELECT: return DATA_INPUTS;
  default: return NO_INPUTS;
  }
}

static bool derives_from_a_base(const step *at, const bool *derived, const void *bases) {
  if (at->kind == STEP_VARIABLE || at->kind == STEP_ARGUMENT || at->kind == STEP_ARGUMENT_AT)
    return ((const bool *)bases)[at->result];
  input_set inputs = base_inputs(at, NULL);
  for (int i = 0; i < 3; i++)
    if (inputs >> i & 1 && derived[at->in[i]]) return true;
  return false;
}

// Marks what is compared with a register that derives from a marked argument.
static bool mark_compared(flow *code, bool *bases) {
  bool *derived = flow_new_marks(code), more = false;
  flow_mark_results(code, derived, derives_from_a_base, bases);
  LIST_EACH (at, code->steps) {
    bool relates = at->kind == STEP_LESS || at->kind == STEP_EQUAL || at->kind == STEP_SUBTRACT;
    if (!relates || at->bits != 64 || (!derived[at->in[0]] && !derived[at->in[1]])) continue;
    more |= !bases[at->in[0]] || !bases[at->in[1]];
    bases[at->in[0]] = bases[at->in[1]] = true;
  }
  return more;
}

static void find_address_words(flow *code) {
  bool *bases = flow_new_marks(code);
  LIST_EACH (at, code->steps) bases[at->in[0]] |= at->kind == STEP_ACCESS && is_global(at);
  flow_mark_sources(code, bases, base_inputs, NULL);
  LIST_EACH (at, code->steps)
    at->may_point = at->kind == STEP_LOAD && at->bits == 64 && bases[at->result];
  for (int round = 0; round < 4 && mark_compared(code, bases); round++)
    flow_mark_sources(code, bases, base_inputs, NULL);
  bool *is_address_word = ARENA_NEW(&code->memory, bool, code->argument_bytes / 8 + 1);
  LIST_EACH (at, code->steps) {
    uint32_t first, end;
    if (!bases[at->result] || at->bits != 64 || !flow_argument_span(code, at, &first, &end))
      continue;
    for (; first % 8 == 0 && first + 8 <= end; first += 8) is_address_word[first / 8] = true;
  }
  for (uint32_t word = 0; word < code->argument_bytes / 8; word++)
    if (is_address_word[word]) ARENA_ADD(&code->memory, code->address_words, 8 * word);
}

void flow_find_traits(flow *code) {
  const bool *needed = flow_find_needed(code);
  code->traits.is_repeatable = true;
  LIST_EACH (at, code->steps) {
    code->current = at->from;
    code->traits.is_repeatable &= !may_differ_by_run(at);
    if (at->kind == STEP_ACCESS) check_access(code, at);
    if (at->kind == STEP_SPECIAL && needed[at->result]) check_special(code, at);
  }
  code->traits.has_loops = code->loops.count > 1;
  check_polling(code);
  find_waits(code);
  code->traits.rereads_after_barrier = rereads_after_barrier(code);
  code->current = code->traits.prints_at;
  if (code->traits.prints) check_formats(code);
  find_texture_words(code, needed);
  find_address_words(code);
  code->current = NULL;
}
