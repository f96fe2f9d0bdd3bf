#pragma once

// Smooths `count` values on the device `steps` times. Returns the buffer that holds the result.
int *smooth(int *values, int *spare, int count, int steps);
