// Time, for measuring intervals.
#pragma once

double clock_seconds(void);
void clock_pause(double seconds);

// From now on the time is this variable's, and a pause only adds to it.
void clock_follow(double *seconds);
