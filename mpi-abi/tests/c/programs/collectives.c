/* Every collective: blocking, non-blocking and persistent; in place or not; with and without gaps. */
#include "check.h"

enum { BLOCKING, IMMEDIATE, PERSISTENT, ROOM = 4 * MAX_RANKS * MAX_RANKS };
static int form, in_place, root, step, out[ROOM], in[ROOM];
/* One int, followed by a gap if `step` is 2. */
static MPI_Datatype item;
static MPI_Op add;

#define MPI_Alltoallv_c_init MPI_Alltoallv_init_c
#define OUT(i) out[(i) * step]
#define IN(i) in[(i) * step]
#define RUN(blocking, immediate, ...)                                       \
    do {                                                                    \
        MPI_Request request = MPI_REQUEST_NULL;                             \
        if (form == BLOCKING) blocking(__VA_ARGS__);                        \
        if (form == IMMEDIATE) immediate(__VA_ARGS__, &request);            \
        if (form == PERSISTENT) blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
        if (form == PERSISTENT) MPI_Start(&request);                        \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                              \
        if (form == PERSISTENT) MPI_Request_free(&request);                 \
    } while (0)

/* Rank r has r items; the blocks lie in reverse order, apart. */
static int counts[MAX_RANKS], places[MAX_RANKS];

static int value(int from, int index) { return 1000 * from + index; }
static int total(int ranks, int index) { return 1000 * ranks * (ranks - 1) / 2 + ranks * index; }

/* The send buffer. In place, `count` items of it are first moved to item `at` of `in`. */
static void *source(int here, int at, int count) {
    if (!here) return out;
    for (int i = 0; i < count; i++) IN(at + i) = OUT(i);
    return MPI_IN_PLACE;
}

static void bcast(void) {
    RUN(MPI_Barrier, MPI_Ibarrier, WORLD);
    RUN(MPI_Bcast, MPI_Ibcast, rank == root ? out : in, 2, item, root, WORLD);
    CHECK(rank == root || (IN(1) == value(root, 1) && IN(2) == -1));
}

static void gather(void) {
    void *from = source(in_place && rank == root, 2 * rank, 2);
    RUN(MPI_Gather, MPI_Igather, from, 2, item, rank == root ? in : NULL, 2, item, root, WORLD);
    for (int i = 0; i < 2 * size && rank == root; i++) CHECK(IN(i) == value(i / 2, i % 2));
}

static void check_blocks(void) {
    for (int r = 0; r < size; r++)
        for (int i = 0; i <= r; i++) CHECK(IN(places[r] + i) == (i < r ? value(r, i) : -1));
}

static void gatherv(void) {
    void *from = source(in_place && rank == root, places[rank], rank);
    RUN(MPI_Gatherv, MPI_Igatherv, from, rank, item, in, rank == root ? counts : NULL, places, item, root, WORLD);
    if (rank == root) check_blocks();
}

static void scatter(void) {
    void *to = in_place && rank == root ? MPI_IN_PLACE : in;
    RUN(MPI_Scatter, MPI_Iscatter, rank == root ? out : NULL, 2, item, to, 2, item, root, WORLD);
    CHECK(to == MPI_IN_PLACE || IN(1) == value(root, 2 * rank + 1));
}

static void scatterv(void) {
    void *to = in_place && rank == root ? MPI_IN_PLACE : in;
    RUN(MPI_Scatterv, MPI_Iscatterv, out, counts, places, item, to, rank, item, root, WORLD);
    for (int i = 0; i < rank && to == in; i++) CHECK(IN(i) == value(root, places[rank] + i));
}

static void allgather(void) {
    void *from = source(in_place, 2 * rank, 2);
    RUN(MPI_Allgather, MPI_Iallgather, from, 2, item, in, 2, item, WORLD);
    for (int i = 0; i < 2 * size; i++) CHECK(IN(i) == value(i / 2, i % 2));
}

static void allgatherv(void) {
    void *from = source(in_place, places[rank], rank);
    RUN(MPI_Allgatherv, MPI_Iallgatherv, from, rank, item, in, counts, places, item, WORLD);
    check_blocks();
}

static void alltoall(void) {
    void *from = source(in_place, 0, 2 * size);
    RUN(MPI_Alltoall, MPI_Ialltoall, from, 2, item, in, 2, item, WORLD);
    for (int i = 0; i < 2 * size; i++) CHECK(IN(i) == value(i / 2, 2 * rank + i % 2));
}

static void alltoallv(void) {
    MPI_Count each[MAX_RANKS];
    MPI_Aint at[MAX_RANKS];
    for (int r = 0; r < size; r++) each[r] = (r + rank) % 3, at[r] = places[r];
    void *from = source(in_place, 0, ROOM / 2);
    RUN(MPI_Alltoallv_c, MPI_Ialltoallv_c, from, each, at, item, in, each, at, item, WORLD);
    for (int r = 0; r < size; r++)
        for (int i = 0; i < each[r]; i++) CHECK(IN(places[r] + i) == value(r, places[rank] + i));
}

static void alltoallw(void) {
    int ones[MAX_RANKS], bytes[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    for (int r = 0; r < size; r++) {
        ones[r] = 1, bytes[r] = places[r] * step * sizeof(int);
        types[r] = (r + rank) % 2 ? item : MPI_FLOAT;
    }
    void *from = source(in_place, 0, ROOM / 2);
    RUN(MPI_Alltoallw, MPI_Ialltoallw, from, ones, bytes, types, in, ones, bytes, types, WORLD);
    for (int r = 0; r < size; r++) CHECK(IN(places[r]) == value(r, places[rank]));
}

static void reduce(void) {
    void *from = source(in_place && rank == root, 0, 3);
    RUN(MPI_Reduce, MPI_Ireduce, from, rank == root ? in : NULL, 3, item, add, root, WORLD);
    CHECK(IN(2) == (rank == root ? total(size, 2) : -1));
}

static void allreduce(void) {
    void *from = source(in_place, 0, 3);
    RUN(MPI_Allreduce, MPI_Iallreduce, from, in, 3, item, add, WORLD);
    CHECK(IN(2) == total(size, 2) && IN(3) == -1);
}

static void reduce_scatter(void) {
    void *from = source(in_place, 0, size * (size - 1) / 2);
    RUN(MPI_Reduce_scatter, MPI_Ireduce_scatter, from, in, counts, item, add, WORLD);
    for (int i = 0; i < rank; i++) CHECK(IN(i) == total(size, rank * (rank - 1) / 2 + i));
}

static void reduce_scatter_block(void) {
    void *from = source(in_place, 0, 2 * size);
    RUN(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, from, in, 2, item, add, WORLD);
    CHECK(IN(1) == total(size, 2 * rank + 1));
    for (int i = 2; i < 2 * size && in_place; i++) CHECK(IN(i) == value(rank, i));
}

static void scan(void) {
    void *from = source(in_place, 0, 2);
    RUN(MPI_Scan, MPI_Iscan, from, in, 2, item, add, WORLD);
    CHECK(IN(1) == total(rank + 1, 1));
}

static void exscan(void) {
    void *from = source(in_place, 0, 2);
    RUN(MPI_Exscan, MPI_Iexscan, from, in, 2, item, add, WORLD);
    CHECK(rank == 0 || IN(1) == total(rank, 1));
}

/* On a ring of one or two, both neighbours are the same rank. */
static void neighbours(void) {
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 2, (int[]){size, 1}, (int[]){1, 0}, 0, &ring);
    RUN(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 1, item, in, 1, item, ring);
    CHECK(IN(0) == value(left, 1) && IN(1) == value(right, 0) && IN(2) == -1 && IN(3) == -1);
    int ones[] = {1, 1, 1, 1}, at[] = {7, 6, 5, 4};
    RUN(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, 1, item, in, ones, at, item, ring);
    CHECK(IN(7) == value(left, 0) && IN(6) == value(right, 0) && IN(5) == -1);
    MPI_Comm_free(&ring);
}

static void add_spaced(void *from, void *to, int *count, MPI_Datatype *type) {
    CHECK(*type == item);
    for (int i = 0; i < *count; i++) ((int *)to)[2 * i] += ((int *)from)[2 * i];
}

static void every_collective_in_every_form(void) {
    void (*all[])(void) = {bcast, gather, gatherv, scatter, scatterv, allgather, allgatherv, alltoall,
                           alltoallv, alltoallw, reduce, allreduce, reduce_scatter,
                           reduce_scatter_block, scan, exscan, neighbours};
    for (int r = 0; r < size; r++) counts[r] = r, places[r] = (size - 1 - r) * MAX_RANKS;
    item = MPI_INT, add = MPI_SUM;
    for (step = 1; step <= 2; step++) {
        if (step == 2) {
            MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &item);
            MPI_Type_commit(&item);
            MPI_Op_create(add_spaced, 1, &add);
        }
        for (int variant = 0; variant < 6 * LENGTH(all); variant++) {
            form = variant % 3, in_place = variant / 3 % 2, root = variant % size;
            memset(in, -1, sizeof in);
            for (int i = 0; i < ROOM / 2; i++) OUT(i) = value(rank, i);
            all[variant / 6]();
            for (int i = 1; i < ROOM && step == 2; i += 2) CHECK(in[i] == -1);
        }
    }
    MPI_Type_free(&item);
    MPI_Op_free(&add);
}

static void persistent_collectives_start_in_any_order(void) {
    int mine = 0, sum, most;
    MPI_Request requests[2];
    MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[rank % 2]);
    MPI_Allreduce_init(&mine, &most, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[!(rank % 2)]);
    for (mine = 1; mine < 4; mine++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(sum == mine * size && most == mine);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void ranks_may_describe_the_same_data_differently(void) {
    int data[4] = {rank, rank, rank, rank}, all[2 * MAX_RANKS];
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Allgather(data, 2, MPI_INT, all, 1, rank % 2 ? pair : MPI_2INT, WORLD);
    CHECK(all[2 * size - 1] == size - 1);
    MPI_Bcast(data, rank % 2 ? 2 : 4, rank % 2 ? pair : MPI_INT, size - 1, WORLD);
    CHECK(data[3] == size - 1);
    data[3] = rank;
    MPI_Bcast(data, rank ? 4 : sizeof data, rank ? MPI_INT : MPI_PACKED, 0, WORLD);
    CHECK(data[3] == 0);
    MPI_Type_free(&pair);
}

SCENARIOS(MPI_THREAD_FUNNELED, S(every_collective_in_every_form),
          S(persistent_collectives_start_in_any_order), S(ranks_may_describe_the_same_data_differently))
