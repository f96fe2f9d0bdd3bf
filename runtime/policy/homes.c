#include "runtime/policy/homes.h"

#include "runtime/plan/shares.h"
#include "runtime/regions/sets.h"
#include "runtime/regions/slabs.h"

#include <math.h>

// A home is a division's id and a device. A tally adds the device that a plan has those bytes on.
enum { DEVICE_BITS = 6, RUNS_UNTIL_DISUSED = 128 };

// The division of bytes that have left their homes, and live where they are. It is never in use.
enum { DISPLACED = 1 };
_Static_assert(MAX_DEVICES == 1 << DEVICE_BITS, "a device fits its bits");

static const double tolerated_imbalance = 1.15;

// How many plans it has suited, if one did lately, and else 0.
static uint64_t uses_of(const policy *all, uint64_t id) {
  const division *d = &all->divisions[id % DIVISIONS_KEPT];
  return d->id == id && all->runs - d->last_used <= RUNS_UNTIL_DISUSED ? d->uses : 0;
}

void homes_confirm(policy *all, uint64_t id) {
  division *d = &all->divisions[id % DIVISIONS_KEPT];
  if (id && d->id == id) *d = (division){id, d->uses + 1, all->runs, d->yields};
}

// Of the bytes of one use that a single device wants.
typedef struct {
  double own[MAX_DEVICES], housed[MAX_DEVICES]; // by that device: all, and those with a home
  double all_housed, away, away_from_use;
  double well_used;  // in homes that more than one launch has used
  uint64_t division; // of the largest piece
} tally;

typedef double bytes_by_home[MAX_DEVICES][MAX_DEVICES]; // first by the device that wants them

static uint64_t with_user(uint64_t users, uint64_t home, uint64_t unused) {
  (void)unused;
  return !users || has_several(users) ? 0 : (home << DEVICE_BITS | (uint64_t)lowest_of(users)) + 1;
}

static bool is_merged(const plan *p, const plan_use *use) {
  LIST_EACH (m, p->merges) {
    if (m->allocation == use->allocation) return true;
  }
  return false;
}

static bool can_have_homes(const plan *p, const plan_use *use) {
  bool has_pages = use->allocation->is_managed && p->machine->managed == PAGES_ARE_PLACED;
  return (use->allocation->kind == IN_WINDOW || has_pages) &&
         use->allocation->use == BY_THE_PROGRAM && !is_merged(p, use);
}

// Scratch memory serves one purpose after another, and only the first gave it its home.
static uint64_t present_home(uint64_t home, uint64_t holders, uint64_t unused) {
  (void)unused;
  bool has_left = home && holders && !(holders & set_of((int)(home % MAX_DEVICES)));
  return has_left ? DISPLACED << DEVICE_BITS | (uint64_t)lowest_of(holders) : home;
}

typedef enum { AS_CLAIMED, AS_AT_PRESENT } view;

static bool pair_with_homes(bytemap *out, const plan_use *use, view how) {
  const allocation *a = use->allocation;
  if (how == AS_CLAIMED) return bytemap_combine(out, &use->users, &a->homes, with_user, 0);
  return bytemap_intersect(out, &a->homes, &use->wanted) &&
         bytemap_combine(out, out, &a->holders, present_home, 0) &&
         bytemap_combine(out, &use->wanted, out, with_user, 0);
}

// False if none of them has a home. `by_home` may be NULL.
static bool take_tally(const policy *all, const plan *p, const plan_use *use, view how, tally *out,
                       bytes_by_home by_home) {
  bytemap both = {0};
  double largest = 0;
  if (!use->allocation->homes.count || !can_have_homes(p, use)) return false;
  if (!pair_with_homes(&both, use, how)) bytemap_free(&both);
  *out = (tally){0};
  for (bytemap_cursor at = {.map = &both}; bytemap_next_amount(&at);) {
    uint64_t user = (at.value - 1) % MAX_DEVICES, home = (at.value - 1) >> DEVICE_BITS;
    double bytes = (double)rect_bytes(at.rect);
    out->own[user] += bytes;
    if (!home) continue;
    out->housed[user] += bytes;
    out->all_housed += bytes;
    if (uses_of(all, home >> DEVICE_BITS) > 1) out->well_used += bytes;
    if (by_home) by_home[user][home % MAX_DEVICES] += bytes;
    if (bytes > largest) out->division = home >> DEVICE_BITS;
    largest = fmax(largest, bytes);
    if (home % MAX_DEVICES == user) continue;
    out->away += bytes;
    if (uses_of(all, home >> DEVICE_BITS)) out->away_from_use += bytes;
  }
  bytemap_free(&both);
  return out->all_housed > 0;
}

// Cuts of different blocks seldom meet exactly.
static bool disagrees(const tally *t) {
  return t->away > t->all_housed / 8;
}

// Each device has about the share that is fair for it.
static bool is_balanced(const plan *p) {
  double total = 0, each[MAX_DEVICES] = {0}, fair[MAX_DEVICES];
  if (!has_several(p->devices) || size_of(p->devices) < 64 - __builtin_clzll(p->devices))
    return false;
  LIST_EACH (one, p->parts) {
    total += one->instructions;
    each[one->device] += one->instructions;
  }
  shares_of(p->machine, size_of(p->devices), fair);
  EACH_DEVICE (device, p->devices) {
    if (each[device] > tolerated_imbalance * fair[device] * total) return false;
  }
  return true;
}

double homes_bytes_away(const policy *all, const plan *p) {
  double away = 0;
  LIST_EACH (use, p->uses) {
    tally t;
    if (take_tally(all, p, use, AS_AT_PRESENT, &t, NULL)) away += t.away_from_use;
  }
  return away;
}

size_t homes_count_slabs(const plan *p) {
  const plan_use *largest = p->uses.items;
  slab_list slabs = {0};
  LIST_EACH (use, p->uses) {
    if (bytemap_bytes(&use->users) > bytemap_bytes(&largest->users)) largest = use;
  }
  if (largest) slabs_of(&largest->users, size_of(p->devices), &slabs);
  size_t count = slabs.count;
  LIST_FREE(slabs);
  return count;
}

// Homes can be followed only if they reach from the first part to the last.
static bool spans_all_parts(const plan *p, const tally *t) {
  double least = 1, most = 0;
  EACH_DEVICE (device, p->devices) {
    double share = t->housed[device] / fmax(t->own[device], 1);
    least = fmin(least, share);
    most = fmax(most, share);
  }
  return least >= 0.75 * most;
}

// The use with most bytes in homes that can be followed, or NULL if it is at home already.
static const plan_use *find_anchor(const policy *all, const plan *p) {
  const plan_use *anchor = NULL;
  double most = 0;
  LIST_EACH (use, p->uses) {
    tally t;
    if (!take_tally(all, p, use, AS_AT_PRESENT, &t, NULL) || t.all_housed <= most ||
        !spans_all_parts(p, &t))
      continue;
    anchor = t.away > 0 ? use : NULL;
    most = t.all_housed;
  }
  return anchor;
}

// Each band's layers are taken to be alike, and to pass through their homes in order.
typedef struct {
  layout_band bands[MAX_PARTS];
  size_t count;
  bytes_by_home layers; // of a device's band, by their home
} staircase;

static bool descends(const staircase *s, uint64_t layers, int width) {
  double slope = 0;
  for (const layout_band *b = s->bands; b < s->bands + s->count; b++)
    for (int home = 0; home < width; home++)
      slope += s->layers[b->device][home] * home * ((double)(b->begin + b->end) - (double)layers);
  return slope < -1e-6 * (double)layers * (double)layers;
}

static layout layout_of(const staircase *s, const layout *like, uint64_t layers, int width) {
  layout made = {like->axis, width, 1, like->edges, .reversed = descends(s, layers, width)};
  double wanted = 0;
  uint64_t dealt = 0;
  for (int home = 0; home < width; home++) {
    for (size_t i = 0; i < s->count; i++) wanted += s->layers[s->bands[i].device][home];
    made.weights[home] = (uint32_t)((uint64_t)llround(wanted) - dealt);
    dealt += made.weights[home];
  }
  return made;
}

// The layers that other bands would bring home, if the homes are a staircase indeed.
static double layers_at_home(const staircase *s, const layout_band *other, size_t count) {
  double at_home = 0;
  for (const layout_band *b = s->bands; b < s->bands + s->count; b++)
    for (const layout_band *o = other; o < other + count; o++) {
      double shared = (double)lesser(b->end, o->end) - (double)greater(b->begin, o->begin);
      at_home += fmax(0, fmin(shared, s->layers[b->device][o->device] + 0.5));
    }
  return at_home;
}

static bool same_bands(const staircase *s, const layout_band *other, size_t count) {
  for (size_t i = 0; i < count && count == s->count; i++)
    if (other[i].device != s->bands[i].device || other[i].end != s->bands[i].end) return false;
  return count == s->count;
}

bool homes_follow(const policy *all, const plan *p, uint64_t layers, int width, layout *l) {
  const plan_use *anchor = find_anchor(all, p);
  if (!anchor) return false;
  staircase s = {0};
  tally t;
  s.count = layout_bands(l, layers, s.bands);
  if (!take_tally(all, p, anchor, AS_AT_PRESENT, &t, s.layers)) return false;
  for (const layout_band *b = s.bands; b < s.bands + s.count; b++)
    for (int home = 0; home < width; home++)
      s.layers[b->device][home] *= (double)(b->end - b->begin) / fmax(t.housed[b->device], 1);

  layout made = layout_of(&s, l, layers, width);
  layout_band bands[MAX_PARTS];
  size_t count = layout_bands(&made, layers, bands);
  uint64_t widest = 0;
  for (size_t i = 0; i < count; i++) widest = greater(widest, bands[i].end - bands[i].begin);
  // Unequal shares are not worth it for homes that only the launch which filled them has used.
  bool is_uneven = (double)widest > tolerated_imbalance * ceil((double)layers / width);
  if (same_bands(&s, bands, count) || layers_at_home(&s, bands, count) < 0.75 * (double)layers ||
      (is_uneven && t.well_used < 0.75 * t.all_housed))
    return false;
  *l = made;
  return true;
}

// The division that holds most of its bytes where it wants them, or else a new one.
static uint64_t division_for(policy *all, const plan *p, bool *is_complete) {
  uint64_t id = 0;
  double most = 0;
  *is_complete = true;
  LIST_EACH (use, p->uses) {
    tally t;
    bool is_at_home = take_tally(all, p, use, AS_CLAIMED, &t, NULL) && !disagrees(&t);
    double own = 0;
    EACH_DEVICE (device, is_at_home ? p->devices : 0) own += t.own[device];
    *is_complete &= !can_have_homes(p, use) || (is_at_home && t.all_housed == own);
    if (!is_at_home || t.all_housed <= most) continue;
    id = t.division;
    most = t.all_housed;
  }
  if (!id) id = DISPLACED + ++all->last_division;
  division *d = &all->divisions[id % DIVISIONS_KEPT];
  if (d->id != id) *d = (division){id, 0, all->runs, p->parts.items->group.count};
  return id;
}

// Whether its slabs are about as large as the homes that they meet, or those are not in use.
static bool prevails(const policy *all, const allocation *a, const slab_list *slabs) {
  uint64_t own = 0, theirs = 0;
  LIST_EACH (s, *slabs) {
    byte_range around;
    uint64_t home = bytemap_at(&a->homes, (s->range.begin + s->range.end) / 2, &around);
    own += s->range.end - s->range.begin;
    if (uses_of(all, home >> DEVICE_BITS)) theirs += around.end - around.begin;
  }
  return own && own >= theirs / 4 * 3;
}

// Whether it uses most of what a launch with another way has given homes.
static bool insists(const policy *all, const plan *p, const plan_use *use, const tally *t) {
  byte_range hull = bytemap_hull(&use->users);
  return !p->parts.items->group.count && all->divisions[t->division % DIVISIONS_KEPT].yields &&
         t->all_housed >= 0.75 * (double)(hull.end - hull.begin);
}

static uint64_t home_in(uint64_t users, uint64_t unused, uint64_t id) {
  (void)unused;
  return !users || has_several(users) ? 0 : id << DEVICE_BITS | (uint64_t)lowest_of(users);
}

// Without slabs, the stripes themselves are the homes. A failure only leaves them as they were.
static void settle(const plan_use *use, const slab_list *slabs, uint64_t id, bool replaces) {
  allocation *a = use->allocation;
  bytemap claimed = {0};
  if (replaces && !slabs->count) bytemap_combine(&claimed, &use->users, &(bytemap){0}, home_in, id);
  LIST_EACH (s, *slabs) bytemap_set(&claimed, s->range, id << DEVICE_BITS | (uint64_t)s->device);
  sets_override(&a->homes, replaces ? &a->homes : &claimed, replaces ? &claimed : &a->homes);
  bytemap_free(&claimed);
}

uint64_t homes_claim(policy *all, const plan *p, bool may_replace) {
  if (!is_balanced(p)) return 0;
  bool is_complete;
  uint64_t id = division_for(all, p, &is_complete);
  slab_list slabs = {0};
  LIST_EACH (use, p->uses) {
    if (is_complete || !can_have_homes(p, use)) continue;
    tally t;
    bool clashes = take_tally(all, p, use, AS_CLAIMED, &t, NULL) && disagrees(&t);
    slabs_of(&use->users, size_of(p->devices), &slabs);
    if (clashes &&
        !(may_replace && (prevails(all, use->allocation, &slabs) || insists(all, p, use, &t))))
      continue;
    settle(use, &slabs, id, clashes);
    all->upheavals += clashes;
  }
  LIST_FREE(slabs);
  return id;
}
