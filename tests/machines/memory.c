// The driver's mappings, pinned memory and advice.
#include "tests/machines/machine.h"

#include <sys/mman.h>

typedef struct {
  played_gpu *gpu;
  uint64_t size;
  bool is_mapped;
} physical;

static void *remap(uint64_t address, uint64_t size, int protection) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  return mmap((void *)address, size, protection, flags, -1, 0);
}

CUresult cuMemGetAllocationGranularity(size_t *granule, const CUmemAllocationProp *kind,
                                       CUmemAllocationGranularity_flags which) {
  (void)which;
  *granule = 2 * MIB;
  return gpu_of(kind->location.id) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  (void)hint;
  REQUIRE(!flags && size % PAGE_BYTES == 0, CUDA_ERROR_INVALID_VALUE,
          "the size or flags are wrong");
  void *start = remap(0, size + alignment, PROT_NONE);
  *address = round_up((uintptr_t)start, greater(alignment, 1));
  return start == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return munmap((void *)address, size) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *kind, unsigned long long flags) {
  LOCKED;
  played_gpu *gpu = gpu_of(kind->location.id);
  REQUIRE(gpu && !flags && size % (2 * MIB) == 0, CUDA_ERROR_INVALID_VALUE,
          "the size is no multiple");
  REQUIRE(!kind->allocFlags.gpuDirectRDMACapable || !gpu->no_rdma, CUDA_ERROR_INVALID_DEVICE,
          "that GPU cannot make mappings for RDMA");
  if (gpu->allocated + size > (uint64_t)(gpu->memory - gpu->used) * MIB)
    return CUDA_ERROR_OUT_OF_MEMORY;
  physical *made = new_zeroed(sizeof *made);
  *made = (physical){gpu, size, false};
  gpu->allocated += size;
  *handle = (uintptr_t)made;
  note("memory", gpu, ", \"bytes\": %zu, \"rdma\": %d", size,
       kind->allocFlags.gpuDirectRDMACapable);
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  LOCKED;
  physical *memory = (physical *)handle;
  if (!memory->is_mapped) memory->gpu->allocated -= memory->size;
  free(memory);
  return CUDA_SUCCESS;
}

// New memory is not zero.
CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  LOCKED;
  physical *memory = (physical *)handle;
  region there;
  REQUIRE(!offset && !flags && size == memory->size && address % (2 * MIB) == 0 &&
              !region_at(address, &there) && !region_at(address + size - 1, &there),
          CUDA_ERROR_INVALID_VALUE, "the range is mapped already, or is not aligned");
  if (remap(address, size, PROT_READ | PROT_WRITE) == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  memset((void *)address, 0xA5, lesser(size, 256 * KIB));
  memory->is_mapped = true;
  region_add((region){{address, address + size}, MAPPED, .owner = memory->gpu});
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  LOCKED;
  region gone;
  REQUIRE(region_take(address, &gone) && gone.range.end == address + size, CUDA_ERROR_INVALID_VALUE,
          "a mapping is unmapped whole");
  gone.owner->allocated -= size;
  remap(address, size, PROT_NONE);
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                        size_t count) {
  LOCKED;
  region r;
  played_gpu *visitor = gpu_of(access->location.id);
  REQUIRE(count == 1 && visitor && region_at(address, &r) && r.range.end == address + size,
          CUDA_ERROR_INVALID_VALUE, "the range is not a mapping");
  if (visitor != r.owner) {
    if (!can_be_peers(visitor, r.owner)) return CUDA_ERROR_INVALID_DEVICE;
    if (visitor->refuses == r.owner->index && visitor->after-- <= 0)
      return CUDA_ERROR_OUT_OF_MEMORY;
    note("grant", visitor, ", \"of\": %d", r.owner->index);
  }
  region_grant(address, visitor);
  return CUDA_SUCCESS;
}

// An MPI that knows CUDA asks this of each buffer.
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute which, CUdeviceptr address) {
  LOCKED;
  region r;
  REQUIRE(which == CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CUDA_ERROR_INVALID_VALUE,
          "only the memory's type is played");
  if (!region_at(address, &r)) return CUDA_ERROR_INVALID_VALUE;
  *(unsigned *)value = r.kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  IN_A_CONTEXT;
  played_gpu *gpu = current->gpu;
  if (gpu->allocated + size > (uint64_t)(gpu->memory - gpu->used) * MIB)
    return CUDA_ERROR_OUT_OF_MEMORY;
  gpu->allocated += size;
  *address = (uintptr_t)remap(0, size, PROT_READ | PROT_WRITE);
  region_add((region){{*address, *address + size}, OF_CONTEXT, gpu, .context = current});
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  IN_A_CONTEXT;
  *pointer = remap(0, size, PROT_READ | PROT_WRITE);
  if (*pointer == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  region_add((region){{(uintptr_t)*pointer, (uintptr_t)*pointer + size},
                      PINNED,
                      .context = flags & CU_MEMHOSTALLOC_PORTABLE ? NULL : current});
  return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
  IN_A_CONTEXT;
  (void)flags;
  size_t count = size / PAGE_BYTES + 1;
  managed_page *pages = new_zeroed(count * sizeof *pages);
  for (size_t i = 0; i < count; i++) pages[i] = (managed_page){-1, -1, false};
  *address = (uintptr_t)remap(0, size, PROT_READ | PROT_WRITE);
  region_add((region){{*address, *address + size}, MANAGED, .pages = pages});
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  LOCKED;
  region gone;
  if (!region_take(address, &gone)) return CUDA_ERROR_INVALID_VALUE;
  if (gone.kind == OF_CONTEXT) gone.owner->allocated -= gone.range.end - address;
  munmap((void *)address, gone.range.end - address);
  free(gone.pages);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *pointer) {
  return cuMemFree((uintptr_t)pointer);
}

typedef struct {
  managed_page *first, *end;
  int8_t place;
} page_run;

// A range is rounded outwards to pages.
static CUresult find_pages(CUdeviceptr address, size_t size, CUmemLocation location,
                           page_run *out) {
  region r;
  const played_gpu *gpu = location.type == CU_MEM_LOCATION_TYPE_DEVICE ? gpu_of(location.id) : NULL;
  if (!size || !region_at(address, &r) || r.kind != MANAGED || address + size > r.range.end)
    return CUDA_ERROR_INVALID_VALUE;
  REQUIRE(!gpu || !gpu->no_faults, CUDA_ERROR_INVALID_DEVICE, "that GPU takes no advice");
  *out = (page_run){r.pages + (address - r.range.begin) / PAGE_BYTES,
                    r.pages + (address + size - 1 - r.range.begin) / PAGE_BYTES + 1,
                    (int8_t)(gpu ? gpu->index : -1)};
  return CUDA_SUCCESS;
}

CUresult cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise advice,
                        CUmemLocation location) {
  page_run run = {0};
  TRY_CU(find_pages(address, size, location, &run));
  for (managed_page *page = run.first; page < run.end; page++) {
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION) page->preferred = run.place;
    if (advice == CU_MEM_ADVISE_SET_READ_MOSTLY || advice == CU_MEM_ADVISE_UNSET_READ_MOSTLY)
      page->is_read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
  }
  return CUDA_SUCCESS;
}

static cudaError_t prefetch(void *data) {
  const page_run *run = data;
  for (managed_page *page = run->first; page < run->end; page++) {
    if (page->place >= 0 && run->place >= 0 && page->place != run->place && !page->is_read_mostly)
      note("page", &all_gpus[run->place], ", \"from\": %d", page->place);
    page->place = run->place;
  }
  return cudaSuccess;
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation location,
                               unsigned flags, CUstream stream) {
  IN_A_CONTEXT;
  page_run run = {0};
  (void)flags;
  TRY_CU(find_pages(address, size, location, &run));
  return (CUresult)cpu_enqueue(stream_or_null(stream)->queue, prefetch, free,
                               memcpy(new_zeroed(sizeof run), &run, sizeof run));
}
