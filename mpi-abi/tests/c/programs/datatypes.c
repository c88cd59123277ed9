/* Derived datatypes, packing and type signatures. */
#include <stddef.h>

#include "check.h"

enum { MIDDLE = 64 };
static int numbers[4 * MIDDLE], got[4 * MIDDLE];

/* Sends items from an array in which each int is its own index, into `got`; frees the type. */
static void pick(int count, MPI_Datatype type, int lower, int extent) {
    MPI_Aint bounds[2];
    for (int i = 0; i < LENGTH(numbers); i++) numbers[i] = i - MIDDLE, got[i] = 99;
    MPI_Type_get_extent(type, &bounds[0], &bounds[1]);
    CHECK(bounds[0] == lower * 4 && bounds[1] == extent * 4);
    MPI_Type_commit(&type);
    MPI_Sendrecv(&numbers[MIDDLE], count, type, right, 0, got, LENGTH(got), MPI_INT, left, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
}

static void each_constructor_picks_its_items(void) {
    MPI_Datatype type, inner;
    MPI_Type_vector(2, 2, 3, MPI_INT, &type);
    pick(2, type, 0, 5);
    CHECK_INTS(got, 0, 1, 3, 4, 5, 6, 8, 9, 99);
    MPI_Type_create_hvector_c(3, 1, -8, MPI_INT, &type);
    pick(1, type, -4, 5);
    CHECK_INTS(got, 0, -2, -4, 99);
    MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){4, 50, 1}, MPI_INT, &type);
    pick(2, type, 1, 5);
    CHECK_INTS(got, 4, 5, 1, 9, 10, 6, 99);
    MPI_Type_create_hindexed_block(2, 2, (MPI_Aint[]){8, 16}, MPI_INT, &type);
    pick(1, type, 2, 4);
    CHECK_INTS(got, 2, 3, 4, 5, 99);
    MPI_Type_create_resized(MPI_INT, -4, 12, &inner);
    MPI_Type_contiguous(2, inner, &type);
    MPI_Type_free(&inner);
    pick(2, type, -1, 6);
    CHECK_INTS(got, 0, 3, 6, 9, 99);
    MPI_Type_contiguous(0, MPI_INT, &type);
    pick(5, type, 0, 0);
    CHECK_INTS(got, 99);
}

static void parts_of_arrays_follow_their_order(void) {
    MPI_Datatype type;
    int sizes[] = {3, 4}, part[] = {2, 2}, starts[] = {1, 1};
    MPI_Type_create_subarray(2, sizes, part, starts, MPI_ORDER_C, MPI_INT, &type);
    pick(1, type, 0, 12);
    CHECK_INTS(got, 5, 6, 9, 10, 99);
    MPI_Type_create_subarray(2, sizes, part, starts, MPI_ORDER_FORTRAN, MPI_INT, &type);
    pick(1, type, 0, 12);
    CHECK_INTS(got, 4, 5, 7, 8, 99);
    int kinds[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 2};
    MPI_Type_create_darray(4, 3, 2, (int[]){3, 7}, kinds, blocks, part, MPI_ORDER_C, MPI_INT, &type);
    pick(1, type, 0, 21);
    CHECK_INTS(got, 16, 17, 20, 99);
}

struct particle { char kind; double at[2]; int id; };

static MPI_Datatype particle_type(MPI_Aint base) {
    MPI_Datatype type;
    MPI_Aint places[] = {base, base + offsetof(struct particle, at), base + offsetof(struct particle, id)};
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, places, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_INT}, &type);
    MPI_Type_commit(&type);
    return type;
}

static void structs_are_padded_and_may_hold_addresses(void) {
    struct particle out[2] = {{'a', {1, 2}, 3}, {'b', {4, 5}, 6}}, in[2] = {{0}};
    MPI_Aint address, lower, extent;
    MPI_Get_address(out, &address);
    MPI_Datatype relative = particle_type(0), absolute = particle_type(address);
    MPI_Type_get_extent(relative, &lower, &extent);
    CHECK(extent == sizeof *out);
    MPI_Type_get_true_extent(relative, &lower, &extent);
    CHECK(extent == offsetof(struct particle, id) + sizeof(int));
    MPI_Sendrecv(MPI_BOTTOM, 2, absolute, right, 0, in, 2, relative, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(in[1].kind == 'b' && in[1].at[1] == 5 && in[1].id == 6);
    MPI_Type_free(&relative), MPI_Type_free(&absolute);
}

static void only_a_struct_is_padded(void) {
    MPI_Datatype tight;
    MPI_Aint lower, extent;
    MPI_Type_create_hvector(2, 1, 9, MPI_DOUBLE, &tight);
    MPI_Type_get_extent(tight, &lower, &extent);
    CHECK(extent == 17);
    MPI_Type_free(&tight);
}

static void a_short_message_fills_the_start_of_a_struct(void) {
    struct { char kind; double x; } out = {'z', 8};
    struct particle in = {0, {0, -1}, -1};
    MPI_Datatype start, whole = particle_type(0);
    MPI_Status status;
    int count, elements;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &start);
    MPI_Type_commit(&start);
    MPI_Sendrecv(&out, 1, start, right, 0, &in, 1, whole, left, 0, WORLD, &status);
    MPI_Get_count(&status, whole, &count);
    MPI_Get_elements(&status, whole, &elements);
    CHECK(count == MPI_UNDEFINED && elements == 2);
    CHECK(in.kind == 'z' && in.at[0] == 8 && in.at[1] == -1 && in.id == -1);
    MPI_Type_free(&start), MPI_Type_free(&whole);
}

static void equal_signatures_match_however_they_were_built(void) {
    struct { int i; float f; } out[4] = {{1, 2}, {3, 4}, {5, 6}, {7, 8}}, in[4];
    MPI_Datatype kinds[] = {MPI_INT, MPI_FLOAT, MPI_INT, MPI_FLOAT}, two, four;
    int ones[] = {1, 1, 1, 1};
    MPI_Aint places[] = {0, 4, 8, 12};
    MPI_Type_create_struct(2, ones, places, kinds, &two);
    MPI_Type_create_struct(4, ones, places, kinds, &four);
    MPI_Type_commit(&two), MPI_Type_commit(&four);
    MPI_Sendrecv(out, 4, two, right, 0, in, 2, four, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(in[3].i == 7 && in[3].f == 8);
    MPI_Type_free(&two), MPI_Type_free(&four);
}

static void packed_data_matches_any_type(void) {
    struct particle out = {'p', {1, 2}, 3}, in = {0};
    MPI_Datatype type = particle_type(0);
    char packed[64];
    int position = 0, bound, id;
    MPI_Pack_size(1, type, WORLD, &bound);
    MPI_Pack(&out, 1, type, packed, sizeof packed, &position, WORLD);
    CHECK(position <= bound);
    MPI_Sendrecv(packed, position, MPI_PACKED, right, 0, &in, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(in.kind == 'p' && in.id == 3);
    MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, packed, 64, MPI_PACKED, left, 0, WORLD, MPI_STATUS_IGNORE);
    position = 0;
    MPI_Unpack(packed, 64, &position, &id, 1, MPI_INT, WORLD);
    CHECK(id == left && position == sizeof id);
    MPI_Type_free(&type);
}

static void external32_is_big_endian(void) {
    unsigned char packed[20];
    long number = -2;
    long double real = 1.5;
    MPI_Aint position = 0;
    MPI_Pack_external("external32", &number, 1, MPI_LONG, packed, 20, &position);
    MPI_Pack_external("external32", &real, 1, MPI_LONG_DOUBLE, packed, 20, &position);
    CHECK(position == 20 && memcmp(packed, "\xff\xff\xff\xfe\x3f\xff\x80\0", 8) == 0);
    position = number = real = 0;
    MPI_Unpack_external("external32", packed, 20, &position, &number, 1, MPI_LONG);
    MPI_Unpack_external("external32", packed, 20, &position, &real, 1, MPI_LONG_DOUBLE);
    CHECK(number == -2 && real == 1.5);
}

static void a_type_tells_how_it_was_made(void) {
    MPI_Datatype inner, outer, part;
    MPI_Aint stride;
    int sizes[3], combiner, ints[3];
    MPI_Type_vector(2, 3, 4, MPI_INT, &inner);
    MPI_Type_create_hvector(5, 6, 700, inner, &outer);
    MPI_Type_free(&inner);
    MPI_Type_get_envelope(outer, &sizes[0], &sizes[1], &sizes[2], &combiner);
    CHECK(combiner == MPI_COMBINER_HVECTOR);
    CHECK_INTS(sizes, 2, 1, 1);
    MPI_Type_get_contents(outer, 2, 1, 1, ints, &stride, &inner);
    CHECK(ints[0] == 5 && ints[1] == 6 && stride == 700);
    MPI_Type_get_contents(inner, 3, 0, 1, ints, NULL, &part);
    CHECK(part == MPI_INT);
    CHECK_INTS(ints, 2, 3, 4);
    MPI_Type_free(&inner), MPI_Type_free(&outer);
}

static void a_huge_type_takes_no_memory(void) {
    MPI_Datatype type;
    MPI_Count bytes;
    int narrow;
    MPI_Type_vector_c((MPI_Count)1 << 33, 1, 2, MPI_DOUBLE, &type);
    MPI_Type_size_c(type, &bytes);
    MPI_Type_size(type, &narrow);
    CHECK(bytes == (MPI_Count)1 << 36 && narrow == MPI_UNDEFINED);
    MPI_Type_free(&type);
}

SCENARIOS(MPI_THREAD_SINGLE, S(each_constructor_picks_its_items), S(parts_of_arrays_follow_their_order),
          S(structs_are_padded_and_may_hold_addresses), S(a_short_message_fills_the_start_of_a_struct),
          S(equal_signatures_match_however_they_were_built), S(packed_data_matches_any_type),
          S(only_a_struct_is_padded), S(external32_is_big_endian),
          S(a_type_tells_how_it_was_made), S(a_huge_type_takes_no_memory))
