/* The twin of benches/collectives.rs. Calls with varying counts first exchange them, as a program
 * must. `exact_sum` has no twin. */
#include "twin.h"

static double *in, *out;
static int count, *counts, *starts, *sent, *from;
static MPI_Datatype column_type;
static struct block block;
static double *cube;

static int uneven(int of) { return count + of % 2; }

static void add_up(const int *each, int *first) {
  for (int r = 0, at = 0; r < ranks; at += each[r++]) first[r] = at;
}

static void gather(int root) { MPI_Gather(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, root, MPI_COMM_WORLD); }
static void scatter(int root) { MPI_Scatter(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, root, MPI_COMM_WORLD); }

static void gatherv(int root) {
  int mine = uneven(rank);
  MPI_Gather(&mine, 1, MPI_INT, counts, 1, MPI_INT, root, MPI_COMM_WORLD);
  add_up(counts, starts);
  MPI_Gatherv(out, mine, MPI_DOUBLE, in, counts, starts, MPI_DOUBLE, root, MPI_COMM_WORLD);
}

static void scatterv(int root) {
  int mine;
  MPI_Scatter(sent, 1, MPI_INT, &mine, 1, MPI_INT, root, MPI_COMM_WORLD);
  MPI_Scatterv(out, sent, from, MPI_DOUBLE, in, mine, MPI_DOUBLE, root, MPI_COMM_WORLD);
}

static void allgatherv(int root) {
  int mine = uneven(rank);
  MPI_Allgather(&mine, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
  add_up(counts, starts);
  MPI_Allgatherv(out, mine, MPI_DOUBLE, in, counts, starts, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void alltoallv(int root) {
  MPI_Alltoall(sent, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
  add_up(counts, starts);
  MPI_Alltoallv(out, sent, from, MPI_DOUBLE, in, counts, starts, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void reduce_scatter(int root) { MPI_Reduce_scatter_block(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void scan(int root) { MPI_Scan(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void exscan(int root) { MPI_Exscan(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void in_place(int root) { MPI_Allreduce(MPI_IN_PLACE, out, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); }

static void iallreduce(int root) {
  MPI_Request request;
  for (long at = 0; at < count; at += 8) in[at] = root;
  MPI_Iallreduce(MPI_IN_PLACE, in, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void max_loc(int root) {
  struct { double value; int at; } best = {out[0], rank};
  MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
}

static void split(int root) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  MPI_Comm_free(&half);
}

static void duplicate(int root) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Comm_free(&copy);
}

static void column(int root) {
  MPI_Sendrecv(out, 1, column_type, (rank + 1) % ranks, 0, in, 1, column_type, (rank + ranks - 1) % ranks, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void halo(int root) {
  MPI_Request requests[12];
  MPI_Waitall(start_halo(&block, cube, requests), requests, MPI_STATUSES_IGNORE);
}

static const struct { const char *name; void (*call)(int); } CASES[] = {
    {"gather", gather},   {"scatter", scatter},       {"gatherv", gatherv},
    {"scatterv", scatterv}, {"allgatherv", allgatherv}, {"alltoallv", alltoallv},
    {"reduce_scatter", reduce_scatter}, {"scan", scan}, {"exscan", exscan},
    {"allreduce_in_place", in_place}, {"iallreduce", iallreduce}, {"max_loc", max_loc},
    {"split", split},     {"dup", duplicate},         {"column", column}, {"halo", halo},
};

static double timed(void (*call)(int), long calls) {
  double start = start_clock();
  for (long i = 0; i < calls; i++) {
    for (long at = 0; at < count; at += 8) out[at] = i;
    call(i % ranks);
  }
  return slowest(start);
}

static int ascending(const void *a, const void *b) {
  return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void measure(const char *name, void (*call)(int), long bytes) {
  count = bytes / 8;
  long room = (count + 1L) * (ranks + 4), side = 2;
  in = malloc(room * sizeof *in), out = malloc(room * sizeof *out);
  for (long at = 0; at < room; at++) in[at] = out[at] = 1;
  for (int r = 0; r < ranks; r++) sent[r] = uneven(r);
  add_up(sent, from);
  MPI_Type_vector(count, 1, 4, MPI_DOUBLE, &column_type);
  MPI_Type_commit(&column_type);
  while (side * side < count || side < ranks) side++;
  if (call == halo) block = make_block(3, side), cube = calloc(block.cells, sizeof *cube);

  long calls = 1;
  while (timed(call, calls) < 0.02) calls *= 2;
  double rounds[5];
  for (int round = 0; round < 5; round++) rounds[round] = timed(call, calls) / calls;
  qsort(rounds, 5, sizeof *rounds, ascending);
  if (rank == 0) printf("%-44s %12.1f ns\n", name, rounds[2] * 1e9);
  free(in), free(out), free(cube), cube = NULL;
}

int main(int argc, char **argv) {
  join(&argc, &argv);
  counts = calloc(4 * ranks, sizeof *counts), starts = counts + ranks, sent = starts + ranks, from = sent + ranks;
  static const long SIZES[] = {8, 4096, 100000, 1 << 20};
  for (int s = 0; s < 4; s++) {
    for (size_t c = 0; c < sizeof CASES / sizeof *CASES; c++) {
      void (*call)(int) = CASES[c].call;
      char name[64];
      snprintf(name, sizeof name, "%s:%ld", CASES[c].name, SIZES[s]);
      if (s > 0 && (call == max_loc || call == split || call == duplicate)) continue;
      if (argc < 2 || strstr(name, argv[1])) measure(name, call, SIZES[s]);
    }
  }
  return MPI_Finalize();
}
