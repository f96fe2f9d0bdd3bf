// Who may touch which addresses, and where the pages of managed memory are.
#include "tests/machines/machine.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // since kernels take no other
static LIST(region) regions;                              // in order

static size_t first_ending_above(uint64_t address) {
  size_t low = 0, high = regions.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (regions.items[middle].range.end <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static region *find(uint64_t address) {
  size_t index = first_ending_above(address);
  return index < regions.count && regions.items[index].range.begin <= address
             ? &regions.items[index]
             : NULL;
}

void region_add(region added) {
  pthread_mutex_lock(&mutex);
  size_t index = first_ending_above(added.range.begin);
  if (!LIST_INSERT(regions, index, added)) abort();
  pthread_mutex_unlock(&mutex);
}

bool region_at(uint64_t address, region *out) {
  pthread_mutex_lock(&mutex);
  const region *found = find(address);
  if (found) *out = *found;
  pthread_mutex_unlock(&mutex);
  return found;
}

bool region_take(uint64_t begin, region *out) {
  pthread_mutex_lock(&mutex);
  const region *found = find(begin);
  bool is_there = found && found->range.begin == begin;
  if (is_there) {
    size_t index = (size_t)(found - regions.items);
    *out = *found;
    LIST_REMOVE(regions, index);
  }
  pthread_mutex_unlock(&mutex);
  return is_there;
}

void region_grant(uint64_t begin, const played_gpu *gpu) {
  pthread_mutex_lock(&mutex);
  region *found = find(begin);
  if (found) found->granted |= set_of(gpu->index);
  pthread_mutex_unlock(&mutex);
}

bool region_is_open_to(const region *r, CUcontext context) {
  if (r->kind == MAPPED) return r->granted & set_of(context->gpu->index);
  if (r->kind == OF_CONTEXT) return r->context == context || context_has_peer(context, r->context);
  return r->kind == MANAGED || !r->context || r->context == context;
}

// A fault takes the page, unless it is where it prefers to be and can be mapped from there, or is
// read mostly and is being read.
void touch_page(const region *r, uint64_t address, const played_gpu *gpu, bool writes) {
  pthread_mutex_lock(&mutex);
  managed_page *page = &r->pages[(address - r->range.begin) / PAGE_BYTES];
  bool is_mapped = page->place >= 0 && page->place == page->preferred &&
                   can_be_peers(gpu, &all_gpus[page->place]);
  bool stays = page->is_read_mostly ? !writes : page->place == gpu->index || is_mapped;
  if (!stays && page->place >= 0) note("page", gpu, ", \"from\": %d", page->place);
  if (!stays) page->place = (int8_t)gpu->index;
  pthread_mutex_unlock(&mutex);
}
