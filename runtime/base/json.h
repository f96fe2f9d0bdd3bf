// Writing JSON.
#pragma once
#include <stdio.h>

// `null` for NULL or empty text. Bytes that are not UTF-8 are taken for Latin-1.
void json_string(FILE *out, const char *text);

// To nine decimal places, and whatever the program's locale.
void json_number(FILE *out, double number);
