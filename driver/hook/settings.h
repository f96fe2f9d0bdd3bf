// What the cu2mgpu command tells the hook, through the environment of the programs that it runs.
#pragma once

// The command to put before each compiler and linker, with one word on each line.
#define HOOK_PREFIX "CU2MGPU_PREFIX"

// Set beneath a compiler that is behind the prefix. The compilers that it runs are left alone.
#define HOOK_NESTED "CU2MGPU_NESTED"

// A folder of translations, each named after the device and inode of its original.
#define HOOK_TRANSLATIONS "CU2MGPU_TRANSLATIONS"
#define TRANSLATION_NAME "%s/%ju-%ju"
