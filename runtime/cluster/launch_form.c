#include "runtime/cluster/launch_form.h"

#include "runtime/cluster/job.h"
#include "runtime/cluster/local.h"

// payload: arguments attributes (permit readable writable)*
// A map is the number of its bytes, and then those.

static void pack_map(packet *payload, const bytemap *map) {
  size_t size = bytemap_storage(map);
  packet_add(payload, &size, sizeof size);
  packet_add(payload, map->bands, size);
}

static void point_at_map(const uint8_t **at, bytemap *map) {
  const size_t *size = packet_take(at, sizeof *size);
  map->bands = (struct band *)packet_take(at, *size);
}

launch_heading launch_pack(const device_launch *l, packet *payload) {
  launch_heading heading = {.function = l->function,
                            .shared_bytes = l->shared_bytes,
                            .argument_bytes = (uint32_t)l->argument_bytes,
                            .attribute_count = l->attribute_count,
                            .permit_count = (uint32_t)l->permit_count,
                            .cooperative = l->cooperative,
                            .trusted = l->trusted};
  memcpy(heading.grid, l->grid, sizeof l->grid);
  memcpy(heading.block, l->block, sizeof l->block);
  packet_add(payload, l->arguments, l->argument_bytes);
  packet_add(payload, l->attributes, l->attribute_count * sizeof *l->attributes);
  for (size_t i = 0; i < l->permit_count; i++) {
    packet_add(payload, &l->permits[i], sizeof *l->permits);
    pack_map(payload, &l->permits[i].readable);
    pack_map(payload, &l->permits[i].writable);
  }
  return heading;
}

cudaError_t launch_submit(device_queue *queue, const launch_heading *heading, const void *payload) {
  static LIST(device_permit) permits;
  const uint8_t *at = payload;
  device_launch l = {.function = heading->function,
                     .argument_bytes = heading->argument_bytes,
                     .shared_bytes = heading->shared_bytes,
                     .cooperative = heading->cooperative,
                     .attribute_count = heading->attribute_count,
                     .permit_count = heading->permit_count,
                     .trusted = heading->trusted};
  memcpy(l.grid, heading->grid, sizeof l.grid);
  memcpy(l.block, heading->block, sizeof l.block);
  l.arguments = packet_take(&at, l.argument_bytes);
  l.attributes = packet_take(&at, l.attribute_count * sizeof *l.attributes);
  for (permits.count = 0; permits.count < l.permit_count;) {
    device_permit permit = *(const device_permit *)packet_take(&at, sizeof permit);
    point_at_map(&at, &permit.readable);
    point_at_map(&at, &permit.writable);
    job_need(LIST_ADD(permits, permit));
  }
  l.permits = permits.items;
  return local->launch(queue, &l);
}
