// What a translated program includes.
#pragma once

// A device's share of a grid. All zero means the whole grid. The runtime supplies it at each
// launch, and never reads the caller's.
struct mgpu_part {
  unsigned first[3];     // added to %ctaid
  unsigned elsewhere[3]; // added to %nctaid: the blocks along each axis that other launches run
};

#ifdef __cplusplus
extern "C" {
#endif

// Notes, for this thread's next launch, where in the source it stands.
void mgpu_launch_site(const char *file, int line);

#ifdef __cplusplus
}
#endif
