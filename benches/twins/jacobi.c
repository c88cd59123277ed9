/* The twin of examples/jacobi.rs. */
#include <math.h>

#include "twin.h"

static void relax(const double *restrict old, double *restrict new, long stride, long top, long bottom,
                  long left, long right) {
  for (long row = top; row < bottom; row++)
    for (long at = row * stride + left; at < row * stride + right; at++)
      new[at] = (old[at - stride] + old[at + stride] + old[at - 1] + old[at + 1]) / 4;
}

int main(int argc, char **argv) {
  join(&argc, &argv);
  long side = argc > 1 ? atol(argv[1]) : 64, limit = argc > 2 ? atol(argv[2]) : 1000, steps = 0;
  struct block block = make_block(2, side);
  long h = block.shape[0] - 2, w = block.shape[1] - 2, stride = w + 2;
  double *old = malloc(block.cells * sizeof *old), *new = malloc(block.cells * sizeof *new);
  for (long at = 0; at < block.cells; at++) old[at] = new[at] = block.coords[0] == 0 && at < stride;

  double start = start_clock(), change = INFINITY;
  while (steps < limit && change > 1e-6) {
    MPI_Request requests[12];
    int count = start_halo(&block, old, requests);
    relax(old, new, stride, 2, h, 2, w);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    relax(old, new, stride, 1, 2, 1, w + 1);
    relax(old, new, stride, h, h + 1, 1, w + 1);
    relax(old, new, stride, 2, h, 1, 2);
    relax(old, new, stride, 2, h, w, w + 1);
    double *swap = old;
    old = new, new = swap;
    if (++steps % 10) continue;
    change = 0;
    for (long row = 1; row <= h; row++)
      for (long at = row * stride + 1; at <= row * stride + w; at++)
        change = fabs(old[at] - new[at]) > change ? fabs(old[at] - new[at]) : change;
    MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, block.grid);
  }
  report_time(start);

  double heat = 0;
  for (long row = 1; row <= h; row++)
    for (long column = 1; column <= w; column++) heat += old[row * stride + column];
  heat = sum_over_ranks(heat);
  if (rank == 0) printf("%ld steps, last change %.16e, heat %.17g\n", steps, change, heat);
  return MPI_Finalize();
}
