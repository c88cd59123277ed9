/* Random nested datatypes of bytes, checked against a plain list of the offsets that each picks. */
#include "check.h"

enum { TYPES = 400, MOST_PARTS = 40, MOST_BYTES = 40000, LARGE_TYPES = 60, LARGE_BYTES = 600000 };

struct model { MPI_Datatype type; int bytes, extent, *offsets; };

static int between(int lowest, int highest) { return lowest + rand() % (highest - lowest + 1); }

/* Mostly small, and now and then as large as `most`. */
static int some(int most) { return between(1, rand() % 3 && most > 4 ? 4 : most); }

static void append(struct model *to, const struct model *item, int count, int at) {
    to->offsets = realloc(to->offsets, (to->bytes + count * item->bytes) * sizeof(int));
    for (int i = 0; i < count * item->bytes; i++)
        to->offsets[to->bytes++] = at + i / item->bytes * item->extent + item->offsets[i % item->bytes];
}

static void discard(struct model *model) {
    MPI_Type_free(&model->type);
    free(model->offsets);
}

static struct model random_type(int depth, int most_bytes);

static struct model run_of(int bytes) {
    struct model made = {.extent = bytes}, byte = {MPI_BYTE, 1, 1, (int[]){0}};
    append(&made, &byte, bytes, 0);
    MPI_Type_contiguous(bytes, MPI_BYTE, &made.type);
    return made;
}

static struct model vector(int depth, int most_bytes) {
    int count = some(most_bytes < 300 ? most_bytes : 300), backwards = rand() % 4 == 0;
    struct model made = {0}, item = random_type(depth - 1, most_bytes / count);
    int stride = item.extent + rand() % 3, first = backwards ? (count - 1) * stride : 0;
    MPI_Datatype unshifted;
    for (int i = 0; i < count; i++) append(&made, &item, 1, first + i * (backwards ? -stride : stride));
    MPI_Type_create_hvector(count, 1, backwards ? -stride : stride, item.type, &unshifted);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){first}, unshifted, &made.type);
    made.extent = count * stride;
    MPI_Type_free(&unshifted), discard(&item);
    return made;
}

/* Either blocks of one type, or a struct of several. */
static struct model list(int depth, int most_bytes) {
    int count = some(most_bytes < MOST_PARTS ? most_bytes : MOST_PARTS), alike = rand() % 2;
    int longest = alike && most_bytes >= 3 * count ? between(1, 3) : 1, lengths[MOST_PARTS];
    struct model made = {0}, parts[MOST_PARTS];
    MPI_Datatype types[MOST_PARTS];
    MPI_Aint places[MOST_PARTS];
    for (int i = 0; i < count; i++) {
        parts[i] = alike && i ? parts[0] : random_type(depth - 1, most_bytes / count / longest);
        types[i] = parts[i].type, lengths[i] = between(1, longest), places[i] = made.extent + rand() % 4;
        append(&made, &parts[i], lengths[i], places[i]);
        made.extent = places[i] + lengths[i] * parts[i].extent;
    }
    MPI_Type_create_struct(count, lengths, places, types, &made.type);
    for (int i = 0; i < (alike ? 1 : count); i++) discard(&parts[i]);
    return made;
}

static struct model random_type(int depth, int most_bytes) {
    if (depth == 0) return run_of(some(most_bytes < 150 ? most_bytes : 150));
    struct model made = (rand() % 2 ? vector : list)(depth, most_bytes);
    MPI_Datatype unbounded = made.type;
    MPI_Type_create_resized(unbounded, 0, made.extent, &made.type);
    MPI_Type_free(&unbounded);
    return made;
}

static void check_items(struct model *item, int count) {
    struct model all = {0};
    append(&all, item, count, 0);
    int reach = count * item->extent, sent = between(0, all.bytes);
    char *spread = malloc(reach), *packed = malloc(all.bytes), *wanted = calloc(reach, 1);
    for (int at = 0; at < reach; at++) spread[at] = between(1, 127);
    MPI_Pack(spread, count, item->type, packed, all.bytes, (int[]){0}, WORLD);
    for (int i = 0; i < all.bytes; i++) CHECK(packed[i] == spread[all.offsets[i]]);

    MPI_Request request;
    memset(packed, 0, all.bytes);
    MPI_Irecv(packed, all.bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send(spread, count, item->type, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < all.bytes; i++) CHECK(packed[i] == spread[all.offsets[i]]);

    memset(spread, 0, reach);
    MPI_Irecv(spread, count, item->type, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send(packed, sent, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < sent; i++) wanted[all.offsets[i]] = packed[i];
    CHECK(memcmp(spread, wanted, reach) == 0);

    MPI_Unpack(packed, all.bytes, (int[]){0}, spread, count, item->type, WORLD);
    for (int i = 0; i < all.bytes; i++) wanted[all.offsets[i]] = packed[i];
    CHECK(memcmp(spread, wanted, reach) == 0);
    free(spread), free(packed), free(wanted), free(all.offsets);
}

static void whole_and_short_messages_touch_only_their_own_bytes(void) {
    for (int seed = 0; seed < TYPES; seed++) {
        srand(1 + rank * TYPES + seed);
        struct model item = random_type(between(1, 3), MOST_BYTES);
        MPI_Type_commit(&item.type);
        check_items(&item, 1);
        check_items(&item, between(1, MOST_BYTES / item.bytes));
        /* This one moves in parts, which start and end anywhere. */
        if (seed < LARGE_TYPES) check_items(&item, 1 + LARGE_BYTES / item.bytes);
        discard(&item);
    }
}

static void blocks_may_be_gigabytes_apart(void) {
    static int near = 1;
    int far = 2, got[2];
    MPI_Aint places[2];
    MPI_Datatype both;
    MPI_Get_address(&near, &places[0]), MPI_Get_address(&far, &places[1]);
    MPI_Type_create_hindexed_block(2, 1, places, MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Pack(MPI_BOTTOM, 1, both, got, sizeof got, (int[]){0}, WORLD);
    CHECK_INTS(got, 1, 2);
    MPI_Type_free(&both);
}

static void many_pending_messages_each_keep_their_own_copy(void) {
    enum { PENDING = 700 };
    static int out[PENDING][3], in[PENDING][3];
    static MPI_Request requests[2 * PENDING];
    MPI_Datatype ends;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    for (int round = 1; round <= 2; round++) {
        for (int i = 0; i < PENDING; i++) {
            out[i][0] = i, out[i][1] = -1, out[i][2] = round;
            MPI_Irecv(in[i], 1, ends, left, 0, WORLD, &requests[2 * i]);
            MPI_Issend(out[i], 1, ends, right, 0, WORLD, &requests[2 * i + 1]);
        }
        MPI_Waitall(2 * PENDING, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < PENDING; i++) CHECK_INTS(in[i], i, 0, round);
    }
    MPI_Type_free(&ends);
}

SCENARIOS(MPI_THREAD_SINGLE, S(whole_and_short_messages_touch_only_their_own_bytes),
          S(blocks_may_be_gigabytes_apart), S(many_pending_messages_each_keep_their_own_copy))
