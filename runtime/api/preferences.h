// Limits, flags and hints that the program sets for its device, and may read back.
#pragma once

void preferences_reset(void);
void preferences_apply(void); // to the first GPU, once that is known
