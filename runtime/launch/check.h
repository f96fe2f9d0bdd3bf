// Runs a launch whose split is in doubt (see evidence.h) as one GPU would, and beside that if it
// can, split. The program gets the first result.
#pragma once

#include "runtime/launch/whole.h"

// Both take a choice to split. The first may decline.
cudaError_t check_launch(stream *s, const pending_launch *l, const launch_choice *split);
// For data that no one device holds. Each part sees all that those before it wrote.
cudaError_t launch_in_turn(stream *s, const pending_launch *l, const launch_choice *split);

// Whether its devices have room for the copy that a check keeps of all that it may write.
bool check_fits(const plan *split);
