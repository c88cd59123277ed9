/* What the C twins of the examples share. Each twin does the same work in plain MPI, and prints
 * the same line, so that whole programs can be timed on other libraries:
 *
 *   mpicc -O3 -ffp-contract=off jacobi.c -o jacobi && mpiexec -n 2 ./jacobi 64 1000 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks;

static inline void join(int *argc, char ***argv) {
  MPI_Init(argc, argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

/* Where part `index` starts, of `length` things cut into `parts`. */
static inline long start_of(long length, long parts, long index) {
  return index * (length / parts) + (index < length % parts ? index : length % parts);
}

static inline long length_of(long length, long parts, long index) {
  return start_of(length, parts, index + 1) - start_of(length, parts, index);
}

static inline double start_clock(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

/* The slowest rank's seconds since `start`. */
static inline double slowest(double start) {
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static inline void report_time(double start) {
  double seconds = slowest(start);
  if (rank == 0) fprintf(stderr, "time: max %.3fms\n", seconds * 1e3);
}

static inline double sum_over_ranks(double term) {
  MPI_Allreduce(MPI_IN_PLACE, &term, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return term;
}

/* A rank's block of a cube of doubles, with a layer of ghost cells, and its faces as datatypes. */
struct block {
  MPI_Comm grid;
  int axes, shape[3], coords[3], neighbours[3][2];
  MPI_Datatype edges[3][2], ghosts[3][2];
  long cells;
};

static inline MPI_Datatype face(const struct block *block, int axis, int index) {
  int lengths[3], starts[3];
  for (int a = 0; a < block->axes; a++) {
    lengths[a] = a == axis ? 1 : block->shape[a] - 2;
    starts[a] = a == axis ? index : 1;
  }
  MPI_Datatype type;
  MPI_Type_create_subarray(block->axes, block->shape, lengths, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

static inline struct block make_block(int axes, long side) {
  struct block block = {.axes = axes, .cells = 1};
  int dims[3] = {0}, periodic[3] = {0};
  MPI_Dims_create(ranks, axes, dims);
  MPI_Cart_create(MPI_COMM_WORLD, axes, dims, periodic, 0, &block.grid);
  MPI_Cart_coords(block.grid, rank, axes, block.coords);
  for (int a = 0; a < axes; a++) block.cells *= block.shape[a] = length_of(side, dims[a], block.coords[a]) + 2;
  for (int a = 0; a < axes; a++) {
    MPI_Cart_shift(block.grid, a, 1, &block.neighbours[a][0], &block.neighbours[a][1]);
    for (int end = 0; end < 2; end++) {
      block.edges[a][end] = face(&block, a, end ? block.shape[a] - 2 : 1);
      block.ghosts[a][end] = face(&block, a, end ? block.shape[a] - 1 : 0);
    }
  }
  return block;
}

/* Starts the exchange of ghost cells, and returns the number of requests, at most 12. */
static inline int start_halo(const struct block *block, double *array, MPI_Request *requests) {
  int count = 0;
  for (int a = 0; a < block->axes; a++) {
    for (int end = 0; end < 2; end++) {
      int other = block->neighbours[a][end];
      if (other == MPI_PROC_NULL) continue;
      MPI_Irecv(array, 1, block->ghosts[a][end], other, 0, block->grid, &requests[count++]);
      MPI_Isend(array, 1, block->edges[a][end], other, 0, block->grid, &requests[count++]);
    }
  }
  return count;
}
