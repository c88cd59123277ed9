/* The twin of examples/sample_sort.rs. It has its own quicksort and merge, since with qsort it
 * would measure only qsort. */
#include "twin.h"

enum { SAMPLES_PER_RANK = 32 };

/* For keys that are distinct and in no order. The partition has no branch to mispredict. */
static void quicksort(uint64_t *keys, long count) {
  while (count > 16) {
    uint64_t pivot = keys[count / 2];
    keys[count / 2] = keys[count - 1];
    long low = 0;
    for (long at = 0; at < count - 1; at++) {
      uint64_t key = keys[at];
      keys[at] = keys[low], keys[low] = key;
      low += key < pivot;
    }
    keys[count - 1] = keys[low], keys[low] = pivot;
    quicksort(keys, low);
    keys += low + 1, count -= low + 1;
  }
  for (long next = 1; next < count; next++) {
    for (long at = next; at > 0; at--) {
      uint64_t a = keys[at - 1], b = keys[at];
      keys[at - 1] = a < b ? a : b, keys[at] = a < b ? b : a;
    }
  }
}

/* Merges the runs that start at `starts[0..runs]`; `starts[runs]` is where the last ends. */
static void merge(uint64_t *keys, const int *starts, int runs, uint64_t *spare) {
  if (runs < 2) return;
  merge(keys, starts, runs / 2, spare);
  merge(keys, starts + runs / 2, runs - runs / 2, spare);
  long to = starts[0], right = starts[runs / 2], left = 0, lefts = right - to;
  memcpy(spare, keys + to, lefts * sizeof *keys);
  while (left < lefts && right < starts[runs]) {
    int second = keys[right] < spare[left];
    keys[to++] = second ? keys[right] : spare[left];
    right += second, left += !second;
  }
  memcpy(keys + to, spare + left, (lefts - left) * sizeof *keys);
}

static long count_below(const uint64_t *keys, long count, uint64_t splitter) {
  long low = 0;
  while (low < count) {
    long middle = (low + count) / 2;
    if (keys[middle] < splitter) low = middle + 1;
    else count = middle;
  }
  return low;
}

static void add_up(const int *counts, int *starts) {
  starts[0] = 0;
  for (int r = 0; r < ranks; r++) starts[r + 1] = starts[r] + counts[r];
}

static uint64_t *sort(const uint64_t *given, long count, long *sorted) {
  uint64_t *keys = memcpy(malloc(count * sizeof *keys), given, count * sizeof *keys);
  quicksort(keys, count);
  uint64_t mine[SAMPLES_PER_RANK], samples[SAMPLES_PER_RANK * ranks];
  int taken = 0, counts[ranks], starts[ranks + 1], sent[ranks], from[ranks + 1];
  for (long at = 0; at < count; at += (count + SAMPLES_PER_RANK - 1) / SAMPLES_PER_RANK) mine[taken++] = keys[at];
  MPI_Allgather(&taken, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
  add_up(counts, starts);
  MPI_Allgatherv(mine, taken, MPI_UINT64_T, samples, counts, starts, MPI_UINT64_T, MPI_COMM_WORLD);
  quicksort(samples, starts[ranks]);

  from[ranks] = count;
  for (int r = 0; r < ranks; r++) from[r] = count ? count_below(keys, count, samples[r * starts[ranks] / ranks]) : 0;
  for (int r = 0; r < ranks; r++) sent[r] = from[r + 1] - from[r];
  MPI_Alltoall(sent, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
  add_up(counts, starts);
  *sorted = starts[ranks];
  uint64_t *result = malloc(*sorted * sizeof *result), *spare = malloc(*sorted * sizeof *spare);
  MPI_Alltoallv(keys, sent, from, MPI_UINT64_T, result, counts, starts, MPI_UINT64_T, MPI_COMM_WORLD);
  merge(result, starts, ranks, spare);
  free(keys), free(spare);
  return result;
}

int main(int argc, char **argv) {
  join(&argc, &argv);
  long total = argc > 1 ? atol(argv[1]) : 100000, repeats = argc > 2 ? atol(argv[2]) : 1;
  long count = length_of(total, ranks, rank), length, first = 0;
  uint64_t *keys = malloc(count * sizeof *keys), checksum = 0;
  for (long at = 0; at < count; at++) {
    uint64_t mixed = (start_of(total, ranks, rank) + at) * 0x9e3779b97f4a7c15;
    keys[at] = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
  }

  double start = start_clock();
  uint64_t *sorted = sort(keys, count, &length);
  while (--repeats > 0) free(sorted), sorted = sort(keys, count, &length);
  report_time(start);

  MPI_Exscan(&length, &first, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  for (long at = 0; at < length; at++) checksum += ((rank ? first : 0) + at + 1) * sorted[at];
  MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%ld keys, checksum %llu\n", total, (unsigned long long)checksum);
  return MPI_Finalize();
}
