/* Sends, receives, probes and requests. Correct on any number of ranks, with or without buffering. */
#include "check.h"

static int count_of(MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static void every_send_mode_delivers(void) {
    typedef int blocking(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    typedef int requesting(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    blocking *sends[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    requesting *isends[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    requesting *inits[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    static char room[3 * (sizeof(int) + MPI_BSEND_OVERHEAD)];
    MPI_Buffer_attach(room, sizeof room);
    for (int mode = 0; mode < 4; mode++) {
        int got[3];
        MPI_Request requests[5];
        MPI_Status statuses[5];
        for (int i = 0; i < 3; i++) MPI_Irecv(&got[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
        MPI_Barrier(WORLD);
        sends[mode](&rank, 1, MPI_INT, right, 0, WORLD);
        isends[mode](&rank, 1, MPI_INT, right, 1, WORLD, &requests[3]);
        inits[mode](&rank, 1, MPI_INT, right, 2, WORLD, &requests[4]);
        MPI_Start(&requests[4]);
        MPI_Waitall(5, requests, statuses);
        CHECK_INTS(got, left, left, left);
        CHECK(statuses[2].MPI_SOURCE == left && statuses[2].MPI_TAG == 2);
        CHECK(requests[3] == MPI_REQUEST_NULL && requests[4] != MPI_REQUEST_NULL);
        MPI_Request_free(&requests[4]);
    }
    void *detached;
    int bytes;
    MPI_Buffer_detach(&detached, &bytes);
    CHECK(detached == room && bytes == sizeof room);
}

static void a_buffered_send_returns_before_its_receive(void) {
    enum { COUNT = 1 << 18, BYTES = COUNT * sizeof(int) + MPI_BSEND_OVERHEAD };
    int *data = calloc(COUNT, sizeof(int)), bytes;
    void *room = malloc(BYTES);
    MPI_Buffer_attach(room, BYTES);
    data[COUNT - 1] = rank;
    MPI_Bsend(data, COUNT, MPI_INT, right, 0, WORLD);
    data[COUNT - 1] = -1;
    MPI_Recv(data, COUNT, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(data[COUNT - 1] == left);
    MPI_Buffer_detach(&room, &bytes);
    free(room), free(data);
}

static void persistent_requests_start_again(void) {
    int out, in;
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Recv_init(&in, 1, MPI_INT, left, 0, WORLD, &requests[0]);
    MPI_Send_init(&out, 1, MPI_INT, right, 0, WORLD, &requests[1]);
    status.MPI_ERROR = 5;
    MPI_Wait(&requests[0], &status);
    CHECK(status.MPI_ERROR == MPI_SUCCESS);
    CHECK(status.MPI_SOURCE == MPI_ANY_SOURCE && count_of(&status, MPI_INT) == 0);
    for (out = 0; out < 5; out++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(in == out);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void exchanges_go_round_a_ring(void) {
    int values[2] = {rank, -rank}, got[3] = {0, 0, 7};
    MPI_Status status;
    MPI_Request request;
    MPI_Sendrecv_c(values, 2, MPI_INT, right, 4, got, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK_INTS(got, left, -left, 7);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 4 && count_of(&status, MPI_INT) == 2);
    status.MPI_ERROR = 5;
    MPI_Sendrecv_replace(values, 2, MPI_INT, right, 5, left, 5, WORLD, &status);
    CHECK(status.MPI_ERROR == 5);
    CHECK_INTS(values, left, -left);
    MPI_Isendrecv_replace(values, 2, MPI_INT, left, 6, right, 6, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK_INTS(values, rank, -rank);
    MPI_Isendrecv(values, 2, MPI_INT, left, 7, got, 2, MPI_INT, right, 7, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK_INTS(got, right, -right);
}

static void the_null_rank_completes_at_once(void) {
    int value = 3, flag;
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Test(&request, &flag, &status);
    CHECK(flag && value == 3 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && count_of(&status, MPI_INT) == 0);
}

static void a_matched_probe_hides_its_message(void) {
    int values[3] = {1, 2, 3}, got[3], flag;
    MPI_Request requests[3];
    MPI_Message first, second;
    MPI_Status status;
    MPI_Isend(values, 3, MPI_INT, right, 8, WORLD, &requests[0]);
    MPI_Isend(values, 1, MPI_INT, right, 8, WORLD, &requests[1]);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 8 && count_of(&status, MPI_INT) == 3);
    CHECK(count_of(&status, MPI_DOUBLE) == MPI_UNDEFINED);
    MPI_Mprobe(left, 8, WORLD, &first, &status);
    do MPI_Improbe(left, 8, WORLD, &flag, &second, &status); while (!flag);
    CHECK(count_of(&status, MPI_INT) == 1);
    MPI_Iprobe(left, 8, WORLD, &flag, &status);
    CHECK(!flag);
    MPI_Mrecv(got, 1, MPI_INT, &second, &status);
    MPI_Imrecv(got, 3, MPI_INT, &first, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK_INTS(got, 1, 2, 3);
}

static void only_an_unmatched_receive_is_cancelled(void) {
    int value = -1, flag;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&value, 1, MPI_INT, left, 9, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag && value == -1);

    MPI_Irecv(&value, 1, MPI_INT, left, 10, WORLD, &request);
    MPI_Ssend(&rank, 1, MPI_INT, right, 10, WORLD);
    do MPI_Request_get_status(request, &flag, &status); while (!flag);
    CHECK(value == left && status.MPI_TAG == 10);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(!flag && status.MPI_TAG == 10);
}

enum { WAITANY, WAITSOME, TESTANY, TESTSOME, TESTALL, FORMS };

/* Returns how many completed, or MPI_UNDEFINED if none was active. */
static int complete(int form, int count, MPI_Request *requests, int *indices, MPI_Status *statuses) {
    int done = 1;
    switch (form) {
    case WAITANY: MPI_Waitany(count, requests, indices, statuses); break;
    case TESTANY: MPI_Testany(count, requests, indices, &done, statuses); break;
    case WAITSOME: MPI_Waitsome(count, requests, &done, indices, statuses); return done;
    case TESTSOME: MPI_Testsome(count, requests, &done, indices, statuses); return done;
    }
    return done && indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : done;
}

static void every_wait_and_test_completes_each_request_once(void) {
    for (int form = 0; form < FORMS; form++) {
        int got[4] = {-1, -1, -1, -1}, seen[4] = {0}, indices[4], done = 0;
        MPI_Request requests[4] = {MPI_REQUEST_NULL};
        MPI_Status statuses[4];
        for (int i = 1; i < 4; i++) MPI_Irecv(&got[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
        for (int i = 3; i > 0; i--) MPI_Send(&i, 1, MPI_INT, right, i, WORLD);
        if (form == TESTALL) {
            while (!done) MPI_Testall(4, requests, &done, statuses);
            for (int i = 1; i < 4; i++) seen[statuses[i].MPI_TAG]++;
        } else {
            while ((done = complete(form, 4, requests, indices, statuses)) != MPI_UNDEFINED)
                for (int i = 0; i < done; i++) seen[indices[i]] += statuses[i].MPI_TAG == indices[i];
        }
        CHECK_INTS(seen, 0, 1, 1, 1);
        CHECK_INTS(got, -1, 1, 2, 3);
    }
}

static void waiting_for_any_takes_the_first_and_starves_none(void) {
    MPI_Request requests[3];
    int index, turns[3] = {0};
    for (int list = 0; list < 3; list++) {
        for (int i = 0; i < 3; i++) MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[i]);
        for (int wait = 0; wait < (list == 2 ? 30 : 1); wait++) {
            MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
            turns[index]++;
            MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[index]);
        }
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    }
    CHECK_INTS(turns, 12, 10, 10);
}

static void a_cancelled_synchronous_send_completes_only_if_received_or_cancelled(void) {
    int done, cancelled = 0, got;
    MPI_Request request;
    MPI_Status status;
    MPI_Issend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Cancel(&request);
    MPI_Test(&request, &done, &status);
    if (done) MPI_Test_cancelled(&status, &cancelled);
    CHECK(done == cancelled);
    if (!done) MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    MPI_Wait(&request, &status);
}

static void a_freed_request_still_completes(void) {
    static int values[3], got[3];
    MPI_Datatype ends;
    MPI_Request request;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    values[0] = 5, values[2] = 6;
    MPI_Irecv(got, 1, ends, left, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Isend(values, 1, ends, right, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Type_free(&ends);
    MPI_Sendrecv(NULL, 0, MPI_INT, right, 0, NULL, 0, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK_INTS(got, 5, 0, 6);
}

static void a_freed_receive_is_delivered_by_a_plain_call_too(void) {
    static int got[3];
    MPI_Datatype ends;
    MPI_Request request;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    for (int round = 1; round <= 2; round++) {
        MPI_Irecv(got, 1, ends, 0, 0, MPI_COMM_SELF, &request);
        MPI_Request_free(&request);
        MPI_Send((int[]){round, round}, 2, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        CHECK_INTS(got, round, 0, round);
    }
    MPI_Type_free(&ends);
}

static void an_operation_outlives_its_communicator(void) {
    int got;
    MPI_Comm copy;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm_split(WORLD, 0, -rank, &copy);
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, copy, &requests[0]);
    MPI_Issend(&rank, 1, MPI_INT, size - 1 - right, 0, copy, &requests[1]);
    MPI_Comm_free(&copy);
    MPI_Waitall(2, requests, statuses);
    CHECK(got == left && statuses[0].MPI_SOURCE == size - 1 - left);
}

SCENARIOS(MPI_THREAD_SINGLE, S(every_send_mode_delivers), S(a_buffered_send_returns_before_its_receive),
          S(persistent_requests_start_again), S(exchanges_go_round_a_ring),
          S(the_null_rank_completes_at_once), S(a_matched_probe_hides_its_message),
          S(only_an_unmatched_receive_is_cancelled), S(every_wait_and_test_completes_each_request_once),
          S(waiting_for_any_takes_the_first_and_starves_none),
          S(a_cancelled_synchronous_send_completes_only_if_received_or_cancelled),
          S(a_freed_request_still_completes), S(a_freed_receive_is_delivered_by_a_plain_call_too),
          S(an_operation_outlives_its_communicator))
