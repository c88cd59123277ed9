/* Messages with gaps that are large enough to be packed and unpacked while they move. */
#include "check.h"

/* Runs of five ints in every eight, so that parts end inside runs. The first size goes before its
 * receive is known, and the last waits for it even on a socket. */
enum { RUN = 5, STRIDE = 8, MOST_RUNS = 120001 };
static const int SIZES[] = {7001, 40001, MOST_RUNS};
static int out[MOST_RUNS * STRIDE], in[MOST_RUNS * STRIDE], plain[MOST_RUNS * RUN];

static int value(int sender, int at) { return 1 + sender + at * MAX_RANKS; }

/* Also sets both buffers. */
static MPI_Datatype prepare(int runs) {
    MPI_Datatype type;
    MPI_Type_vector(runs, RUN, STRIDE, MPI_INT, &type);
    MPI_Type_commit(&type);
    for (int at = 0; at < LENGTH(out); at++)
        in[at] = 0, out[at] = at % STRIDE < RUN ? value(rank, at / STRIDE * RUN + at % STRIDE) : -1;
    return type;
}

static void check_arrival(int ints) {
    for (int at = 0; at < LENGTH(in); at++) {
        int nth = at / STRIDE * RUN + at % STRIDE;
        CHECK(in[at] == (at % STRIDE < RUN && nth < ints ? value(left, nth) : 0));
    }
    memset(in, 0, sizeof in);
}

static void every_call_carries_them(void) {
    for (int s = 0; s < LENGTH(SIZES); s++) {
        int ints = SIZES[s] * RUN;
        MPI_Datatype type = prepare(SIZES[s]);
        MPI_Request requests[2];
        MPI_Sendrecv(out, 1, type, right, 0, in, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
        check_arrival(ints);

        MPI_Irecv(in, 1, type, left, 0, WORLD, &requests[0]);
        MPI_Send(out, 1, type, right, 0, WORLD);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        check_arrival(ints);

        MPI_Issend(out, 1, type, right, 0, WORLD, &requests[0]);
        MPI_Probe(left, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        check_arrival(ints);

        MPI_Sendrecv(out, 1, type, right, 0, plain, ints, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
        for (int at = 0; at < ints; at++) CHECK(plain[at] == value(left, at));

        MPI_Recv_init(in, 1, type, left, 0, WORLD, &requests[0]);
        MPI_Send_init(out, 1, type, right, 0, WORLD, &requests[1]);
        MPI_Type_free(&type);
        for (int round = 0; round < 2; round++) {
            MPI_Startall(2, requests);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            check_arrival(ints);
        }
        MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    }
}

static void a_short_message_fills_only_the_start(void) {
    MPI_Datatype type = prepare(MOST_RUNS);
    for (int at = 0; at < LENGTH(plain); at++) plain[at] = value(rank, at);
    for (int ints = 0, count; ints < LENGTH(plain); ints = 11 * ints + 3) {
        MPI_Request request;
        MPI_Status status;
        MPI_Irecv(in, 1, type, left, 0, WORLD, &request);
        MPI_Send(plain, ints, MPI_INT, right, 0, WORLD);
        MPI_Wait(&request, &status);
        MPI_Get_elements(&status, type, &count);
        CHECK(count == ints);
        check_arrival(ints);
    }
    MPI_Type_free(&type);
}

static void a_long_message_is_refused_and_writes_nothing(void) {
    MPI_Datatype small = prepare(SIZES[0]), large = prepare(MOST_RUNS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_TRUNCATE, MPI_Sendrecv(out, 1, large, right, 0, in, 1, small, left, 0, WORLD, MPI_STATUS_IGNORE));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    check_arrival(0);
    MPI_Type_free(&small), MPI_Type_free(&large);
}

static void the_datatype_may_be_freed_meanwhile(void) {
    MPI_Datatype type = prepare(MOST_RUNS);
    MPI_Request requests[2];
    MPI_Irecv(in, 1, type, left, 0, WORLD, &requests[0]);
    MPI_Isend(out, 1, type, right, 0, WORLD, &requests[1]);
    MPI_Type_free(&type);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    check_arrival(MOST_RUNS * RUN);
}

static void a_cancelled_receive_writes_nothing_and_a_cancelled_send_goes_on_from_a_copy(void) {
    for (int s = 0, cancelled; s < LENGTH(SIZES); s++) {
        MPI_Datatype type = prepare(SIZES[s]);
        MPI_Request request;
        MPI_Status status;
        MPI_Irecv(in, 1, type, left, s, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
        MPI_Barrier(WORLD);

        MPI_Isend(out, 1, type, right, s, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        memset(out, 0, sizeof out);
        MPI_Barrier(WORLD);
        check_arrival(0);
        MPI_Recv(in, 1, type, left, s, WORLD, MPI_STATUS_IGNORE);
        check_arrival(SIZES[s] * RUN);
        MPI_Type_free(&type);
    }
}

static void freed_requests_go_on(void) {
    MPI_Datatype type = prepare(MOST_RUNS);
    MPI_Request request;
    MPI_Isend(out, 1, type, right, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
    check_arrival(MOST_RUNS * RUN);

    MPI_Irecv(in, 1, type, left, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Ssend(out, 1, type, right, 0, WORLD);
    MPI_Type_free(&type);
    MPI_Sendrecv(NULL, 0, MPI_INT, right, 1, NULL, 0, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
    check_arrival(MOST_RUNS * RUN);
}

SCENARIOS(MPI_THREAD_SINGLE, S(every_call_carries_them), S(a_short_message_fills_only_the_start),
          S(a_long_message_is_refused_and_writes_nothing), S(the_datatype_may_be_freed_meanwhile),
          S(a_cancelled_receive_writes_nothing_and_a_cancelled_send_goes_on_from_a_copy),
          S(freed_requests_go_on))
