/* Predefined and user operators. */
#include <complex.h>
#include <float.h>
#include <stdbool.h>

#include "check.h"

/* Compares the library with C's own arithmetic, on values `term` of each rank `r`. */
#define AGREES(T, type, op, term, combine)                                    \
    do {                                                                      \
        T mine[70], found[70], a = 0;                                         \
        for (int r = 0; r < size; r++) {                                      \
            T b = term;                                                       \
            for (int i = 0; i < 70 && r == rank; i++) mine[i] = b;            \
            a = r == 0 ? b : (T)(combine);                                    \
        }                                                                     \
        MPI_Allreduce(mine, found, 70, type, op, WORLD);                      \
        CHECK(found[0] == a && found[69] == a);                               \
    } while (0)

#define ARITHMETIC(T, type, term)                \
    AGREES(T, type, MPI_SUM, term, a + b);       \
    AGREES(T, type, MPI_PROD, term, a * b)
#define REAL(T, type)                                        \
    ARITHMETIC(T, type, 1 - 2 * r);                          \
    AGREES(T, type, MPI_MIN, 1 - 2 * r, a < b ? a : b);      \
    AGREES(T, type, MPI_MAX, 1 - 2 * r, a > b ? a : b)
#define BITS(T, type)                            \
    AGREES(T, type, MPI_BAND, r + 5, a & b);     \
    AGREES(T, type, MPI_BOR, r + 5, a | b);      \
    AGREES(T, type, MPI_BXOR, r + 5, a ^ b)
#define LOGIC(T, type)                           \
    AGREES(T, type, MPI_LAND, r + 1, a && b);    \
    AGREES(T, type, MPI_LOR, r, a || b);     \
    AGREES(T, type, MPI_LXOR, r + 1, !a != !b)
#define INTEGER(T, type) REAL(T, type); BITS(T, type); LOGIC(T, type)

static void predefined_operators_agree_with_c(void) {
    INTEGER(signed char, MPI_SIGNED_CHAR);
    INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
    INTEGER(short, MPI_SHORT);
    INTEGER(uint16_t, MPI_UINT16_T);
    INTEGER(int, MPI_INT);
    INTEGER(unsigned, MPI_UNSIGNED);
    INTEGER(long, MPI_LONG);
    INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
    REAL(float, MPI_FLOAT);
    REAL(double, MPI_DOUBLE);
    ARITHMETIC(float complex, MPI_C_FLOAT_COMPLEX, r + 2 * I);
    ARITHMETIC(double complex, MPI_C_DOUBLE_COMPLEX, r + 2 * I);
    BITS(unsigned char, MPI_BYTE);
    LOGIC(bool, MPI_C_BOOL);
#ifdef __x86_64__
    REAL(long double, MPI_LONG_DOUBLE);
    AGREES(long double, MPI_LONG_DOUBLE, MPI_SUM, r ? LDBL_EPSILON : 1, a + b);
    ARITHMETIC(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, r + 2 * I);
#endif
}

#define LOCATES(T, type)                                                            \
    do {                                                                            \
        struct { T value; int at; } mine[2] = {{-rank, rank}, {7, rank}}, found[2]; \
        MPI_Allreduce(mine, found, 2, type, MPI_MINLOC, WORLD);                     \
        CHECK(found[0].value == 1 - size && found[0].at == size - 1 && found[1].at == 0); \
        MPI_Allreduce(mine, found, 2, type, MPI_MAXLOC, WORLD);                     \
        CHECK(found[0].at == 0 && found[1].value == 7 && found[1].at == 0);         \
    } while (0)

static void the_lowest_index_wins_a_tie(void) {
    LOCATES(short, MPI_SHORT_INT);
    LOCATES(int, MPI_2INT);
    LOCATES(long, MPI_LONG_INT);
    LOCATES(float, MPI_FLOAT_INT);
    LOCATES(double, MPI_DOUBLE_INT);
#ifdef __x86_64__
    LOCATES(long double, MPI_LONG_DOUBLE_INT);
#endif
}

/* A run of ranks. Joining two is not commutative, and an item's size divides no power of two. */
struct run { int first, last, whole; };

static void join(void *from, void *to, MPI_Count *count, MPI_Datatype *type) {
    struct run *a = from, *b = to;
    int bytes;
    MPI_Type_size(*type, &bytes);
    CHECK(bytes == sizeof *a);
    for (int i = 0; i < *count; i++)
        b[i] = (struct run){a[i].first, b[i].last, a[i].whole && b[i].whole && a[i].last + 1 == b[i].first};
}

static void a_user_operator_sees_whole_items_in_rank_order(void) {
    enum { COUNT = 50001 };
    static struct run mine[COUNT], found[COUNT];
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    int commutes;
    MPI_Type_contiguous(3, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create_c(join, 0, &op);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    for (int i = 0; i < COUNT; i++) mine[i] = (struct run){rank + i, rank + i, 1};
    MPI_Allreduce(mine, found, COUNT, type, op, WORLD);
    for (int i = 0; i < COUNT; i++) CHECK_INTS(&found[i], i, i + size - 1, 1);
    MPI_Reduce_local(&mine[0], &mine[1], 1, type, op);
    CHECK_INTS(&mine[1], rank, rank + 1, 1);
    MPI_Iscan(mine, found, 1, type, op, WORLD, &request);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_INTS(found, 0, rank, 1);
    MPI_Type_free(&type);
}

SCENARIOS(MPI_THREAD_SINGLE, S(predefined_operators_agree_with_c), S(the_lowest_index_wins_a_tie),
          S(a_user_operator_sees_whole_items_in_rank_order))
