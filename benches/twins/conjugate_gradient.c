/* The twin of examples/conjugate_gradient.rs. */
#include "twin.h"

static double dot(const double *a, const double *b, long cells) {
  double sum = 0;
  for (long at = 0; at < cells; at++) sum += a[at] * b[at];
  return sum_over_ranks(sum);
}

#define FOR_EACH_INNER(at, shape)                                   \
  for (long z = 1; z < shape[0] - 1; z++)                           \
    for (long y = 1; y < shape[1] - 1; y++)                         \
      for (long at = (z * shape[1] + y) * shape[2] + 1, end = at + shape[2] - 2; at < end; at++)

static void laplacian(const int shape[3], const double *restrict f, double *restrict product) {
  long row = shape[2], plane = shape[1] * row;
  FOR_EACH_INNER(at, shape)
  product[at] = 6 * f[at] - (f[at - 1] + f[at + 1] + f[at - row] + f[at + row] + f[at - plane] + f[at + plane]);
}

static double *copy_of(const double *vector, long cells) {
  return memcpy(malloc(cells * sizeof *vector), vector, cells * sizeof *vector);
}

int main(int argc, char **argv) {
  join(&argc, &argv);
  struct block block = make_block(3, argc > 1 ? atol(argv[1]) : 16);
  long cells = block.cells, steps = 0;
  double *solution = calloc(cells, sizeof *solution);
  double *residual = copy_of(solution, cells), *product = copy_of(solution, cells);
  FOR_EACH_INNER(at, block.shape) residual[at] = 1;
  double *direction = copy_of(residual, cells);

  double start = start_clock(), norm = dot(residual, residual, cells), goal = norm * 1e-20;
  for (; norm > goal; steps++) {
    MPI_Request requests[12];
    MPI_Waitall(start_halo(&block, direction, requests), requests, MPI_STATUSES_IGNORE);
    laplacian(block.shape, direction, product);
    double length = norm / dot(direction, product, cells), previous = norm;
    for (long at = 0; at < cells; at++) solution[at] += length * direction[at];
    for (long at = 0; at < cells; at++) residual[at] -= length * product[at];
    norm = dot(residual, residual, cells);
    for (long at = 0; at < cells; at++) direction[at] = residual[at] + norm / previous * direction[at];
  }
  report_time(start);

  double total = 0;
  FOR_EACH_INNER(at, block.shape) total += solution[at];
  total = sum_over_ranks(total);
  if (rank == 0) printf("%ld steps, total %.17g\n", steps, total);
  return MPI_Finalize();
}
