#include "runtime/base/json.h"

#include <math.h>

// The length of the UTF-8 sequence at `text`, or 0 if there is none.
static int utf8_length(const unsigned char *text) {
  int length = *text >= 0xF5 ? 0 : *text >= 0xF0 ? 4 : *text >= 0xE0 ? 3 : *text >= 0xC2 ? 2 : 0;
  for (int i = 1; i < length; i++)
    if ((text[i] & 0xC0) != 0x80) return 0;
  return length;
}

void json_string(FILE *out, const char *text) {
  if (!text || !*text) {
    fputs("null", out);
    return;
  }
  fputc('"', out);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    int length = utf8_length(at);
    if (length) {
      fwrite(at, 1, (size_t)length, out);
      at += length - 1;
    } else if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\') {
      fprintf(out, "\\u%04x", *at);
    } else {
      fputc(*at, out);
    }
  }
  fputc('"', out);
}

void json_number(FILE *out, double number) {
  double whole = isfinite(number) ? floor(fabs(number)) : 0;
  double rest = isfinite(number) ? fabs(number) - whole : 0;
  fprintf(out, "%s%.0f.%09.0f", number < 0 ? "-" : "", whole, floor(rest * 1e9));
}
