// Finds the segments, and the registers that are not plain. A segment begins with an access, or
// where the trip decides whether to make it. It has one way in and one way out, and ends after the
// last work on the loops' data that it can take in.
#include "runtime/trips/code.h"

static bool reads_any(const node *n, const bool *marked) {
  LIST_EACH (read, n->reads) {
    if (marked[*read]) return true;
  }
  return false;
}

// Marks what comes of the loops' data, and what a group that passes over a segment would not
// compute.
static bool *mark_data(trip_code *code) {
  bool *marked = ARENA_NEW(&code->memory, bool, code->register_count);
  for (bool changed = true; changed;) {
    changed = false;
    EACH_NODE (n, code, code->order) {
      if (!n->in_body ||
          !(n->kind == STREAMS || (n->segment && !n->on_spine) || reads_any(n, marked)))
        continue;
      LIST_EACH (written, n->writes) {
        changed |= !marked[*written];
        marked[*written] = true;
      }
    }
  }
  return marked;
}

// A stretch of nodes that grows by rank.
typedef struct {
  index_list nodes, frontier;
  bool *holds;
  int open_edges; // into its nodes from others, apart from those to its start
} stretch;

static void add_to_frontier(trip_code *code, stretch *s, uint32_t added) {
  LIST_EACH (known, s->frontier) {
    if (*known == added) return;
  }
  size_t place = s->frontier.count;
  ARENA_ADD(&code->memory, s->frontier, added);
  for (; place && code->nodes[s->frontier.items[place - 1]].rank < code->nodes[added].rank; place--)
    s->frontier.items[place] = s->frontier.items[place - 1];
  s->frontier.items[place] = added;
}

// Takes in the first node of the frontier, unless the stretch cannot grow so.
static node *grow(trip_code *code, stretch *s, const node *start) {
  node *n = &code->nodes[s->frontier.items[--s->frontier.count]];
  bool is_first = !s->nodes.count;
  if (!n->in_body || n->segment || (n->depth && !start->depth) ||
      (!is_first && n->rank <= start->rank))
    return NULL;
  LIST_EACH (earlier, n->before) s->open_edges += !is_first && !s->holds[*earlier];
  s->holds[index_of(code, n)] = true;
  ARENA_ADD(&code->memory, s->nodes, index_of(code, n));
  for (int i = 0; i < n->next_count; i++) {
    if (s->holds[n->next[i]] && &code->nodes[n->next[i]] != start)
      s->open_edges--;
    else
      add_to_frontier(code, s, n->next[i]);
  }
  return n;
}

// NULL unless there is just one, apart from the loop's own way back.
static const node *node_before(const trip_code *code, const node *n) {
  const node *found = NULL;
  EACH_NODE (earlier, code, n->before) {
    if (earlier->rank >= n->rank) continue;
    if (found) return NULL;
    found = earlier;
  }
  return found;
}

// Whether it can run early, even where the original would not have run it.
static bool can_lead_to_a_key(const node *n) {
  return n->kind == COMPUTES && !n->at->guard && n->slot == NO_REGISTER &&
         (n->at->opcode != PTX_OP_LD || n->at->space == PTX_PARAM);
}

static bool leaves_live_registers(const trip_code *code, const index_list *path,
                                  const node *start) {
  EACH_NODE (n, code, *path)
    LIST_EACH (written, n->writes) {
      if (is_live(start, *written)) return false;
    }
  return true;
}

// Moves the start back over the branches within the trip that lead to the access, and over the
// defaults of what it may load.
static void find_start(trip_code *code, segment *s, const bool *data) {
  const node *n = &code->nodes[s->start = s->access];
  uint32_t depth = code->cuts_outermost ? 1 : n->depth;
  bool *needed = ARENA_NEW(&code->memory, bool, code->register_count);
  index_list backwards = {0};
  size_t length = 0;
  needed[ptx_address_of(n->at)->index] = true;
  for (const node *later = n; later->depth && !(later->is_header && later->depth == depth);
       later = n) {
    if (!(n = node_before(code, later)) || n->segment) break;
    bool is_needed = false, is_default = false, forks = n->next_count == 2;
    LIST_EACH (written, n->writes) {
      is_needed |= needed[*written];
      is_default |= data[*written] && s->start != s->access;
    }
    if (is_needed && !can_lead_to_a_key(n)) break;
    if (is_needed) ARENA_ADD(&code->memory, backwards, index_of(code, n));
    LIST_EACH (read, n->reads) needed[*read] |= is_needed;
    if (forks && (code->nodes[n->next[0]].depth < depth || code->nodes[n->next[1]].depth < depth))
      break;
    if (n->depth != depth || !(forks || later->is_header || is_default) ||
        !leaves_live_registers(code, &backwards, n))
      continue;
    s->start = index_of(code, n);
    length = backwards.count;
  }
  while (length) ARENA_ADD(&code->memory, s->key_path, backwards.items[--length]);
}

static void add_segment(trip_code *code, const node *access, const bool *data) {
  segment *made = ARENA_NEW(&code->memory, segment, 1);
  made->access = index_of(code, access);
  find_start(code, made, data);
  const node *start = &code->nodes[made->start];
  stretch s = {.holds = ARENA_NEW(&code->memory, bool, code->node_count)};
  index_list spine = {0};
  bool was_closed = true, has_work = false;
  size_t length = 0;
  add_to_frontier(code, &s, made->start);
  for (const node *n; s.frontier.count && (n = grow(code, &s, start));) {
    bool is_closed = s.frontier.count == 1 && !s.open_edges;
    if (was_closed && is_closed && n->kind != BRANCHES)
      ARENA_ADD(&code->memory, spine, index_of(code, n));
    was_closed = is_closed;
    has_work |= n->kind == STREAMS || (n->copied == NO_REGISTER && reads_any(n, data));
    if (!is_closed || !has_work) continue;
    made->end = s.frontier.items[0];
    length = s.nodes.count;
    has_work = false;
  }
  made->nodes = s.nodes;
  made->nodes.count = length;
  EACH_NODE (n, code, made->nodes) n->segment = made;
  if (!access->segment) code_refuse(code);
  EACH_NODE (n, code, spine) n->on_spine = n->segment == made;
  ARENA_ADD(&code->memory, code->segments, made);
}

static void find_skeleton(trip_code *code, segment *s) {
  bool *needed = ARENA_NEW(&code->memory, bool, code->register_count);
  index_list backwards = {0};
  for (uint32_t i = 0; i < code->register_count; i++) needed[i] = is_live(&code->nodes[s->end], i);
  for (size_t i = s->nodes.count; i--;) {
    const node *n = &code->nodes[s->nodes.items[i]];
    bool is_needed = false;
    LIST_EACH (written, n->writes)
      is_needed |= needed[*written] && code->registers[*written].is_plain;
    if (!is_needed) continue;
    LIST_EACH (read, n->reads) needed[*read] = true;
    ARENA_ADD(&code->memory, backwards, s->nodes.items[i]);
  }
  while (backwards.count) ARENA_ADD(&code->memory, s->skeleton, backwards.items[--backwards.count]);
}

void code_find_segments(trip_code *code) {
  const bool *data = mark_data(code);
  EACH_NODE (n, code, code->order)
    if (n->in_body && n->kind == STREAMS && !n->segment) add_segment(code, n, data);
  data = mark_data(code);
  for (uint32_t i = 0; i < code->register_count; i++) code->registers[i].is_plain = !data[i];
  LIST_EACH (s, code->segments) find_skeleton(code, *s);
}
