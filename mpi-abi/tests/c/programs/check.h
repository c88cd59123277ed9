/* What the test programs share. Each is a list of scenarios: an argument runs the one of that
 * name, and no argument runs them all. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define MAX_RANKS 8

#define CHECK(condition)                                                              \
    do {                                                                              \
        if (condition) break;                                                         \
        fprintf(stderr, "%s:%d: rank %d: not %s\n", __FILE__, __LINE__, rank, #condition); \
        MPI_Abort(WORLD, 9);                                                          \
    } while (0)

/* That the ints at `found` are those listed. */
#define CHECK_INTS(found, ...) \
    CHECK(memcmp(found, (int[]){__VA_ARGS__}, sizeof (int[]){__VA_ARGS__}) == 0)

/* That a call returns an error of this class; the handler must be MPI_ERRORS_RETURN. */
#define FAILS(wanted, call)                 \
    do {                                    \
        int found;                          \
        MPI_Error_class(call, &found);      \
        CHECK(found == wanted);             \
    } while (0)

struct scenario { const char *name; void (*run)(void); };
#define S(name) {#name, name}

static int rank, size, left, right;

static int run_scenarios(int argc, char **argv, int level, const struct scenario *all, int count) {
    int provided, ran = 0;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided == level && size <= MAX_RANKS);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int i = 0; i < count; i++) {
        if (argc > 1 && strcmp(argv[1], all[i].name)) continue;
        if (ran++) MPI_Barrier(WORLD);
        all[i].run();
    }
    CHECK(ran > 0);
    return MPI_Finalize();
}

#define SCENARIOS(level, ...)                                       \
    int main(int argc, char **argv) {                               \
        static const struct scenario all[] = {__VA_ARGS__};         \
        return run_scenarios(argc, argv, level, all, LENGTH(all));  \
    }
