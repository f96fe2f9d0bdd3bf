// Launches the runtime's own kernels (kernels.cu).
#pragma once
#include "runtime/memory/kernels.h"
#include "runtime/order/queue.h"

typedef enum {
  MERGE_CHANGES,
  MERGE_REDUCTIONS,
  FILL_IDENTITY,
  FIND_BOUNDS,
  COPY_FUSED,
  ADD_DIGEST,
} service_kernel;

enum { SERVICE_MAX_BLOCKS = 1024 };

// False where the driver is too old to compile them.
bool services_available(void);

uint32_t service_blocks(const kernel_region *region);

// `arguments` begins with the region.
cudaError_t service_launch(queue *q, service_kernel which, const void *arguments, size_t size);

cudaError_t service_copy(queue *q, const copy_arguments *copies);

void services_close(void);
