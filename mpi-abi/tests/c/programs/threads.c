/* Threads that call at once, and a profiling layer that counts their sends. */
#include <pthread.h>
#include <stdatomic.h>

#include "check.h"

enum { THREADS = 3, ROUNDS = 300 };
static atomic_int sends;

int MPI_Isend(const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    sends++;
    return PMPI_Isend(buf, count, type, to, tag, comm, request);
}

static void *work(void *own) {
    MPI_Comm comm = *(MPI_Comm *)own;
    int is_main, got, sum;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[2];
        MPI_Datatype type;
        MPI_Type_contiguous(1, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Irecv(&got, 1, type, left, 0, comm, &requests[0]);
        MPI_Isend(&round, 1, type, right, 0, comm, &requests[1]);
        MPI_Type_free(&type);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(&got, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK(sum == round * size);
    }
    return NULL;
}

static void threads_make_and_free_handles_at_once(void) {
    pthread_t threads[THREADS];
    MPI_Comm comms[THREADS];
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL), MPI_Comm_free(&comms[i]);
    CHECK(sends == THREADS * ROUNDS);
}

SCENARIOS(MPI_THREAD_MULTIPLE, S(threads_make_and_free_handles_at_once))
