#include "runtime/report/report.h"

// A change that gains less than this share of the time is not worth a word.
static const double least_gain = 0.05;

static void advise_splitting(char *text, size_t size, const report_row *row, double share) {
  snprintf(text, size, "%.200s spends %.0f%% of the time on one device, because %s. %s", row->name,
           100 * share, row->why_not, row->remedy);
}

static void advise_locality(char *text, size_t size, const report_row *row) {
  const report_array *disputed = report_dispute(row);
  if (disputed) {
    char name[300];
    report_describe_array(name, sizeof name, disputed);
    snprintf(text, size,
             "%.200s and %.200s disagree about %s, and %.0f KiB of it move at each launch. Have "
             "the same blocks of both use the same bytes.",
             row->name, disputed->rival->name, name,
             (double)disputed->bytes / (double)row->launches / KIB);
    return;
  }
  snprintf(text, size, "%.200s moves %.0f KiB between devices at each launch. %s", row->name,
           (double)row->bytes_between / (double)row->launches / KIB,
           row->compared || row->marked
               ? "Have each block write a range of its own."
               : "Have its blocks read near where the same blocks of the kernels before it write.");
}

void advise(char *text, size_t size, const report_rows *rows, int device_count,
            double link_bytes_per_second) {
  double total = 0;
  LIST_EACH (row, *rows) total += report_seconds(*row, false) + report_seconds(*row, true);
  double best = least_gain * total;
  snprintf(text, size, "%s",
           device_count == 1 ? "The program ran on one device."
                             : "No one change to the kernels would gain much.");
  LIST_EACH (each, *rows) {
    const report_row *row = *each;
    if (device_count == 1 || total == 0) return;
    double moving =
        link_bytes_per_second > 0 ? (double)row->bytes_between / link_bytes_per_second : 0;
    double unsplit = report_seconds(row, false), by_locality = moving / device_count;
    // A kernel that is never split gathers its data, over one link.
    double by_splitting =
        !report_why_not(row) ? 0 : unsplit - unsplit / device_count + (row->split ? 0 : moving);
    if (by_splitting > best) advise_splitting(text, size, row, unsplit / total);
    best = by_splitting > best ? by_splitting : best;
    if (row->split && by_locality > best) {
      advise_locality(text, size, row);
      best = by_locality;
    }
  }
}
