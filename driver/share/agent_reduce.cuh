// Stands before CUB's header of this name, and changes one choice in it.
//
// CUB deals the tiles of a large reduction to its blocks in turn, so that every part of the grid
// would read from every device. Here each block takes adjacent tiles, in the mapping that CUB
// itself uses for sorting. A reduction with no more tiles than blocks is the same either way.
#pragma once
#pragma GCC system_header

#include <cub/grid/grid_even_share.cuh>
#include <cub/grid/grid_mapping.cuh>

#define GRID_MAPPING_STRIP_MINE GRID_MAPPING_RAKE
#include_next <cub/agent/agent_reduce.cuh>
#undef GRID_MAPPING_STRIP_MINE
