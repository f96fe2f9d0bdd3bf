#include "runtime/device/mpi/launch_form.h"

#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/local.h"

// payload: arguments attributes (range readable writable)*
// A map is the number of its rectangles, and then those.

static void pack_map(packet *payload, const bytemap *map) {
  size_t count = 0;
  for (bytemap_cursor at = {.map = map}; bytemap_next(&at);) count++;
  packet_add(payload, &count, sizeof count);
  for (bytemap_cursor at = {.map = map}; bytemap_next(&at);)
    packet_add(payload, &at.rect, sizeof at.rect);
}

static bytemap unite_rects(const byte_rect *rects, size_t count) {
  bytemap map = {0};
  if (count == 1) job_need(bytemap_from_rect(&map, *rects, 1));
  if (count <= 1) return map;
  map = unite_rects(rects, count / 2);
  bytemap rest = unite_rects(rects + count / 2, count - count / 2);
  job_need(bytemap_unite(&map, &map, &rest));
  bytemap_free(&rest);
  return map;
}

static bytemap take_map(const uint8_t **at) {
  const size_t *count = packet_take(at, sizeof *count);
  return unite_rects(packet_take(at, *count * sizeof(byte_rect)), *count);
}

launch_heading launch_pack(const device_launch *l, packet *payload) {
  launch_heading heading = {.function = l->function,
                            .shared_bytes = l->shared_bytes,
                            .argument_bytes = (uint32_t)l->argument_bytes,
                            .attribute_count = l->attribute_count,
                            .bounds_count = (uint32_t)l->bounds_count,
                            .cooperative = l->cooperative,
                            .trusted = l->trusted};
  memcpy(heading.grid, l->grid, sizeof l->grid);
  memcpy(heading.block, l->block, sizeof l->block);
  packet_add(payload, l->arguments, l->argument_bytes);
  packet_add(payload, l->attributes, l->attribute_count * sizeof *l->attributes);
  for (size_t i = 0; i < l->bounds_count; i++) {
    byte_range range = {l->bounds[i].address, l->bounds[i].address + l->bounds[i].size};
    packet_add(payload, &range, sizeof range);
    pack_map(payload, &l->bounds[i].readable);
    pack_map(payload, &l->bounds[i].writable);
  }
  return heading;
}

cudaError_t launch_submit(device_queue *queue, const launch_heading *heading, const void *payload) {
  static LIST(access_bounds) bounds;
  const uint8_t *at = payload;
  device_launch l = {.function = heading->function,
                     .argument_bytes = heading->argument_bytes,
                     .shared_bytes = heading->shared_bytes,
                     .cooperative = heading->cooperative,
                     .attribute_count = heading->attribute_count,
                     .bounds_count = heading->bounds_count,
                     .trusted = heading->trusted};
  memcpy(l.grid, heading->grid, sizeof l.grid);
  memcpy(l.block, heading->block, sizeof l.block);
  l.arguments = packet_take(&at, l.argument_bytes);
  l.attributes = packet_take(&at, l.attribute_count * sizeof *l.attributes);
  for (bounds.count = 0; bounds.count < l.bounds_count;) {
    const byte_range *range = packet_take(&at, sizeof *range);
    access_bounds each = {.address = range->begin, .size = range->end - range->begin};
    each.readable = take_map(&at);
    each.writable = take_map(&at);
    job_need(LIST_ADD(bounds, each));
  }
  l.bounds = bounds.items;
  cudaError_t status = local->launch(queue, &l);
  LIST_EACH (each, bounds) {
    bytemap_free(&each->readable);
    bytemap_free(&each->writable);
  }
  return status;
}
