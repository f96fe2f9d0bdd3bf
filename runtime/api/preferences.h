// Limits, flags and hints that the program sets for its device, and may read back.
#pragma once

void preferences_reset(void);
