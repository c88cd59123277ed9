/* Mistakes, on two ranks unless it says otherwise. A report must name the line marked `fault`. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

#define IGNORE MPI_STATUS_IGNORE
static int data[8], got[8];
static MPI_Request requests[2];

static void both_receive(void) {
    MPI_Recv(got, 1, MPI_INT, left, 0, WORLD, IGNORE); /* fault */
}

static void head_to_head(void) {
    MPI_Send(data, 1, MPI_INT, right, 0, WORLD); /* fault */
    MPI_Recv(got, 1, MPI_INT, left, 0, WORLD, IGNORE);
}

/* On three ranks. */
static void race(void) {
    if (rank > 0) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
    if (rank > 0) return;
    MPI_Recv(got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    MPI_Recv(got, 1, MPI_INT, 2, 0, WORLD, IGNORE); /* fault */
}

static void wrong_type(void) {
    if (rank == 0) MPI_Send(data, 2, MPI_DOUBLE, 1, 0, WORLD);
    else MPI_Recv(got, 4, MPI_INT, 0, 0, WORLD, IGNORE); /* fault */
}

static void wrong_member(void) {
    if (rank == 0) MPI_Send(data, 2, MPI_FLOAT, 1, 0, WORLD);
    else MPI_Recv(got, 1, MPI_FLOAT_INT, 0, 0, WORLD, IGNORE); /* fault */
}

static void bytes_as_ints(void) {
    if (rank == 0) MPI_Send(data, 4, MPI_BYTE, 1, 0, WORLD);
    else MPI_Recv(got, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* fault */
}

static void truncated(void) {
    if (rank == 0) MPI_Send(data, 8, MPI_INT, 1, 0, WORLD);
    else MPI_Recv(got, 3, MPI_INT, 0, 0, WORLD, IGNORE); /* fault */
}

static void wrong_operator(void) {
    MPI_Allreduce(data, got, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD); /* fault */
}

static void own_part_differs(void) {
    MPI_Allgather(data, 1, MPI_FLOAT, got, 1, MPI_INT, MPI_COMM_SELF); /* fault */
}

static void uncommitted(void) {
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Bcast(data, 1, type, 0, WORLD); /* fault */
}

static void unsupported(void) {
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window); /* fault */
}

static void too_late(void) {
    MPI_Finalize();
    MPI_Barrier(WORLD); /* fault */
}

static void too_early(void) {
    MPI_Comm_rank(WORLD, &rank); /* fault */
}

__attribute__((constructor)) static void before_main(void) {
    if (getenv("TOO_EARLY")) too_early();
}

static void *wrong_thread(void *unused) {
    MPI_Barrier(MPI_COMM_SELF); /* fault */
    return NULL;
}

static void second_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, wrong_thread, NULL);
    pthread_join(thread, NULL);
}

static void send_buffer_changed(void) {
    MPI_Isend(data, 8, MPI_INT, right, 0, WORLD, requests); /* fault */
    data[7]++;
    MPI_Recv(got, 8, MPI_INT, left, 0, WORLD, IGNORE);
    MPI_Wait(requests, IGNORE);
}

static void receive_buffer_changed(void) {
    MPI_Iallreduce(data, got, 1, MPI_INT, MPI_SUM, WORLD, requests); /* fault */
    got[0]++;
    MPI_Wait(requests, IGNORE);
}

static void receives_overlap(void) {
    MPI_Irecv(got, 4, MPI_INT, left, 0, WORLD, &requests[0]); /* fault */
    MPI_Irecv(got + 3, 4, MPI_INT, left, 0, WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) MPI_Send(data, 4, MPI_INT, right, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void buffers_aliased(void) {
    data[0] = 1 + rank;
    MPI_Allreduce(data, data, 1, MPI_INT, MPI_SUM, WORLD); /* fault */
    CHECK(data[0] == 3);
}

/* No mistake: the columns of a matrix, and two sends of one buffer. */
static void receives_interleave(void) {
    MPI_Datatype column;
    MPI_Request all[4];
    MPI_Type_vector(4, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < 2; i++) MPI_Irecv(got + i, 1, column, left, 0, WORLD, &all[i]);
    for (int i = 2; i < 4; i++) MPI_Isend(data, 4, MPI_INT, right, 0, WORLD, &all[i]);
    MPI_Waitall(4, all, MPI_STATUSES_IGNORE);
    MPI_Type_free(&column);
}

static void request_leaked(void) {
    MPI_Isend(data, 1, MPI_INT, right, 0, WORLD, requests); /* fault */
    MPI_Recv(got, 1, MPI_INT, left, 0, WORLD, IGNORE);
}

static void communicator_leaked(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy); /* fault */
}

/* Rank 0 speaks only once rank 1's process has gone, and the usual aftermath of a failure is over. */
static void usage(void) {
    int other = getpid();
    MPI_Bcast(&other, 1, MPI_INT, 1, WORLD);
    while (rank == 0 && kill(other, 0) == 0) usleep(1000);
    if (rank == 0) usleep(200000), puts("usage: faults SCENARIO");
    MPI_Finalize();
    exit(3 - rank);
}

static void gives_up_alone(void) {
    if (rank == 1) MPI_Finalize(), exit(7);
    MPI_Barrier(WORLD);
}

static void aborts(void) {
    if (rank == 1) printf("last words"), MPI_Abort(WORLD, 42);
    MPI_Barrier(WORLD);
}

static void aborts_with_a_multiple_of_256(void) { MPI_Abort(WORLD, 256); }

SCENARIOS(MPI_THREAD_FUNNELED, S(both_receive), S(head_to_head), S(race), S(wrong_type), S(wrong_member),
          S(bytes_as_ints), S(truncated), S(wrong_operator), S(own_part_differs), S(uncommitted),
          S(unsupported), S(too_late), S(second_thread), S(send_buffer_changed),
          S(receive_buffer_changed), S(receives_overlap), S(buffers_aliased),
          S(receives_interleave), S(request_leaked),
          S(communicator_leaked), S(usage), S(gives_up_alone), S(aborts),
          S(aborts_with_a_multiple_of_256))
