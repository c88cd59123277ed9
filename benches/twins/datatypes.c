/* Times messages of datatypes with gaps between two ranks, and MPI_Pack with MPI_Unpack. It is
 * plain MPI, so that it can be timed on other libraries:
 *
 *   mpicc -O2 datatypes.c -o datatypes && mpiexec -n 2 ./datatypes [SHAPE]
 *
 * A line has a shape, its bytes, and three times in microseconds, each the median of five rounds:
 * one way of a ping-pong, an exchange by MPI_Irecv, MPI_Isend and MPI_Waitall, and a pack followed
 * by an unpack. Every message is checked against its sender's pattern afterwards. */
#include <stddef.h>

#include "twin.h"

enum { ROUNDS = 5, ROOM = 32 << 20 };
static const double ROUND_SECONDS = 0.004;
static char *out, *in, *packed;
static MPI_Datatype type;
static int count, bytes;

static void column(int side) { MPI_Type_vector(side, 1, side + 2, MPI_DOUBLE, &type); }
static void alternate(int items) { MPI_Type_vector(items, 1, 2, MPI_INT, &type); }
static void blocks(int items) { MPI_Type_vector(items, 7, 16, MPI_DOUBLE, &type); }
static void rows(int items) { MPI_Type_vector(items, 512, 1024, MPI_DOUBLE, &type); }

static void cube_face(int side, int axis) {
  struct block cube = {.axes = 3, .shape = {side + 2, side + 2, side + 2}};
  type = face(&cube, axis, 1);
}
static void face_y(int side) { cube_face(side, 1); }
static void face_z(int side) { cube_face(side, 2); }

/* Runs of one to `longest` doubles, with gaps of one to four. */
static void irregular(int runs, int longest) {
  int *lengths = malloc(2 * runs * sizeof(int)), *places = lengths + runs;
  for (int i = 0, next = 0; i < runs; next += lengths[i++]) {
    lengths[i] = 1 + rand() % longest;
    places[i] = next += 1 + rand() % 4;
  }
  MPI_Type_indexed(runs, lengths, places, MPI_DOUBLE, &type);
  free(lengths);
}
static void picked(int runs) { irregular(runs, 1); }
static void indexed(int runs) { irregular(runs, 6); }

static void structs(int items) {
  struct particle { char kind; double at[3], force[3]; int id; };
  MPI_Aint places[] = {0, offsetof(struct particle, at), offsetof(struct particle, id)};
  MPI_Type_create_struct(3, (int[]){1, 3, 1}, places, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_INT}, &type);
  count = items;
}

static void ping_pong(void) {
  if (rank == 1) MPI_Recv(in, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(out, count, type, !rank, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(in, count, type, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void exchange(void) {
  MPI_Request requests[2];
  MPI_Irecv(in, count, type, !rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, count, type, !rank, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void pack_and_unpack(void) {
  MPI_Pack(out, count, type, packed, bytes, (int[]){0}, MPI_COMM_WORLD);
  MPI_Unpack(packed, bytes, (int[]){0}, in, count, type, MPI_COMM_WORLD);
}

static char pattern(int of_rank, long at) { return 1 + (at + of_rank) % 101; }

static double seconds(void (*step)(void), long steps) {
  double start = start_clock();
  for (long i = 0; i < steps; i++) step();
  return slowest(start);
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double microseconds(void (*step)(void), int sender) {
  MPI_Aint lower, extent;
  MPI_Type_get_extent(type, &lower, &extent);
  long steps = 1, reach = lower + count * extent, arrived = 0;
  memset(in, 0, reach);
  seconds(step, 3);
  while (seconds(step, steps) < ROUND_SECONDS) steps *= 2;
  double rounds[ROUNDS];
  for (int r = 0; r < ROUNDS; r++) rounds[r] = seconds(step, steps) / steps * 1e6;
  for (long at = 0; at < reach; at++) arrived += in[at] == pattern(sender, at);
  if (arrived != bytes) fprintf(stderr, "%ld bytes of %d arrived\n", arrived, bytes), MPI_Abort(MPI_COMM_WORLD, 1);
  qsort(rounds, ROUNDS, sizeof *rounds, ascending);
  return rounds[ROUNDS / 2];
}

static const struct { const char *name; void (*make)(int); int sizes[3]; } SHAPES[] = {
    {"column", column, {16, 128, 1024}},     {"alternate", alternate, {64, 8192, 1 << 20}},
    {"blocks", blocks, {8, 1024, 65536}},    {"rows", rows, {4, 64, 1024}},
    {"face_y", face_y, {8, 32, 128}},        {"face_z", face_z, {8, 32, 128}},
    {"picked", picked, {32, 4096, 1 << 19}}, {"indexed", indexed, {8, 1024, 1 << 17}},
    {"structs", structs, {8, 1024, 1 << 17}},
};

int main(int argc, char **argv) {
  join(&argc, &argv);
  if (ranks != 2) fprintf(stderr, "datatypes needs two ranks\n"), MPI_Abort(MPI_COMM_WORLD, 2);
  out = malloc(ROOM), in = malloc(ROOM), packed = malloc(ROOM);
  for (long at = 0; at < ROOM; at++) out[at] = pattern(rank, at);
  for (size_t s = 0; s < sizeof SHAPES / sizeof *SHAPES; s++) {
    for (int size = 0; size < 3 && (argc < 2 || !strcmp(argv[1], SHAPES[s].name)); size++) {
      srand(1);
      count = 1;
      SHAPES[s].make(SHAPES[s].sizes[size]);
      MPI_Type_commit(&type);
      MPI_Pack_size(count, type, MPI_COMM_WORLD, &bytes);
      double one_way = microseconds(ping_pong, !rank) / 2, both_ways = microseconds(exchange, !rank);
      double packing = microseconds(pack_and_unpack, rank);
      if (rank == 0) printf("%-9s %8d %10.3f %10.3f %10.3f\n", SHAPES[s].name, bytes, one_way, both_ways, packing);
      MPI_Type_free(&type);
    }
  }
  return MPI_Finalize();
}
