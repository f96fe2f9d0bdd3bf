// What MGPU_REPORT asks for.
#pragma once

// Call once, at exit. `device_count` is 1 when calls went straight to CUDA.
void report_write(int device_count);
