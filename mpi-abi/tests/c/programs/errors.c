/* Errors that a program handles itself, on two ranks. */
#include "check.h"

static int data[4], got[4];

static int mentions(int code, const char *word) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    return length == (int)strlen(text) && strstr(text, word);
}

static void bad_arguments_return_their_class(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_RANK, MPI_Send(data, 1, MPI_INT, size, 0, WORLD));
    FAILS(MPI_ERR_RANK, MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD));
    FAILS(MPI_ERR_TAG, MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
    FAILS(MPI_ERR_TAG, MPI_Recv(got, 1, MPI_INT, 0, -7, WORLD, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_COUNT, MPI_Send(data, -1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_VALUE_TOO_LARGE, MPI_Send_c(data, INT64_MAX, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(data, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Allreduce(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD));
    FAILS(MPI_ERR_TYPE, MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    FAILS(MPI_ERR_TYPE, MPI_Type_free((MPI_Datatype[]){MPI_INT}));
    FAILS(MPI_ERR_COMM, MPI_Barrier((MPI_Comm)data));
    FAILS(MPI_ERR_COMM, MPI_Comm_free((MPI_Comm[]){WORLD}));
    FAILS(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, size, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(data, got, 1, MPI_FLOAT, MPI_BXOR, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(data, got, 1, MPI_INT, MPI_REPLACE, WORLD));
    FAILS(MPI_ERR_ARG, MPI_Irecv(got, 1, MPI_INT, 0, 0, WORLD, NULL));
    FAILS(MPI_ERR_REQUEST, MPI_Wait((MPI_Request[]){0}, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(WORLD, got));
    FAILS(MPI_ERR_DIMS, MPI_Dims_create(7, 2, (int[]){2, 0}));
    FAILS(MPI_ERR_TRUNCATE, MPI_Pack(data, 4, MPI_INT, got, 15, (int[]){0}, WORLD));
}

/* Each block is as large as one may be, and together they are 2^64 bytes. */
static void blocks_whose_sizes_overflow_together_are_refused(void) {
    enum { EDGES = 8 };
    int selves[EDGES] = {0};
    MPI_Count counts[EDGES], none[EDGES] = {0};
    MPI_Aint places[EDGES] = {0};
    MPI_Datatype flat;
    MPI_Comm graph;
    for (int edge = 0; edge < EDGES; edge++) counts[edge] = (MPI_Count)1 << 58;
    MPI_Type_create_resized(MPI_DOUBLE, 0, 0, &flat);
    MPI_Type_commit(&flat);
    MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, EDGES, selves, MPI_UNWEIGHTED, EDGES, selves,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
    MPI_Comm_set_errhandler(graph, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_NO_MEM, MPI_Neighbor_alltoallv_c(data, counts, places, flat, got, none, places,
                                                   MPI_DOUBLE, graph));
    MPI_Comm_free(&graph);
    MPI_Type_free(&flat);
}

static void a_refused_detach_leaves_the_buffer_attached(void) {
    void *detached;
    int bytes;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(data, sizeof data);
    FAILS(MPI_ERR_ARG, MPI_Buffer_detach(&detached, NULL));
    MPI_Buffer_detach(&detached, &bytes);
    CHECK(detached == data && bytes == sizeof data);
}

static void an_alignment_that_is_no_power_of_two_is_only_a_hint(void) {
    void *memory;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "100");
    CHECK(MPI_Alloc_mem(8, info, &memory) == MPI_SUCCESS);
    MPI_Free_mem(memory), MPI_Info_free(&info);
}

static void a_handle_is_not_mistaken_for_its_successor(void) {
    MPI_Comm first, stale, second;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(WORLD, &first);
    stale = first;
    MPI_Comm_free(&first);
    MPI_Comm_dup(WORLD, &second);
    FAILS(MPI_ERR_COMM, MPI_Barrier(stale));
    FAILS(MPI_ERR_TYPE, MPI_Type_size((MPI_Datatype)second, got));
    MPI_Comm_free(&second);
}

static void unsupported_calls_name_themselves(void) {
    MPI_Win window;
    MPI_File file;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Win_create(data, 4, 1, MPI_INFO_NULL, WORLD, &window);
    CHECK(code == MPI_ERR_UNSUPPORTED_OPERATION && mentions(code, "MPI_Win_create"));
    code = PMPI_File_open(WORLD, "x", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK(code == MPI_ERR_UNSUPPORTED_OPERATION && mentions(code, "MPI_File_open"));
}

static void each_status_of_a_list_holds_its_own_error(void) {
    MPI_Comm comm;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < 2; i++) MPI_Irecv(&got[i], 1, MPI_INT, left, i, comm, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Send(data, 1 + i, MPI_INT, right, i, comm);
    FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    MPI_Comm_free(&comm);
}

static void of_many_requests_only_the_live_ones_are_accepted(void) {
    enum { MANY = 1000 };
    static MPI_Request requests[MANY], stale[MANY];
    static int got[MANY];
    int done;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < MANY; i++) MPI_Irecv(&got[i], 1, MPI_INT, rank, i, WORLD, &requests[i]);
        for (int i = 0; i < MANY; i++) {
            if (round > 0) FAILS(MPI_ERR_REQUEST, MPI_Test(&stale[i], &done, MPI_STATUS_IGNORE));
            CHECK(MPI_Request_fromint(MPI_Request_toint(requests[i])) == requests[i]);
            stale[i] = requests[i];
            MPI_Send((int[]){round + i}, 1, MPI_INT, rank, i, WORLD);
        }
        for (int i = round; i < MANY; i += 3) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < MANY; i++) {
            CHECK(got[i] == round + i);
            FAILS(MPI_ERR_REQUEST, MPI_Wait(&stale[i], MPI_STATUS_IGNORE));
        }
        FAILS(MPI_ERR_REQUEST, MPI_Wait((MPI_Request[]){0}, MPI_STATUS_IGNORE));
        FAILS(MPI_ERR_REQUEST, MPI_Wait((MPI_Request[]){(MPI_Request)-1}, MPI_STATUS_IGNORE));
    }
}

static void a_list_of_every_sort_of_request_completes_each_in_its_place(void) {
    enum { EACH = 6 };
    MPI_Datatype ends;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    /* Each sort takes its turn at the front. */
    for (int first = 0; first < EACH; first++) {
        MPI_Comm freed;
        MPI_Request sorts[EACH], list[EACH];
        MPI_Status statuses[EACH];
        int in[EACH][3] = {{0}}, sent[2] = {7, 8};
        MPI_Comm_dup(WORLD, &freed);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Irecv(in[0], 2, MPI_INT, left, 0, WORLD, &sorts[0]);
        MPI_Recv_init(in[1], 2, MPI_INT, left, 1, WORLD, &sorts[1]);
        MPI_Start(&sorts[1]);
        MPI_Irecv(in[2], 2, MPI_INT, left, 2, freed, &sorts[2]);
        MPI_Irecv(in[3], 1, ends, left, 3, WORLD, &sorts[3]);
        MPI_Irecv(in[4], 1, MPI_INT, left, 4, WORLD, &sorts[4]);
        sorts[5] = MPI_REQUEST_NULL;
        for (int tag = 4; tag >= 0; tag--) MPI_Send(sent, 2, MPI_INT, right, tag, tag == 2 ? freed : WORLD);
        MPI_Comm_free(&freed);
        for (int at = 0; at < EACH; at++) list[at] = sorts[(first + at) % EACH];
        FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(EACH, list, statuses));
        for (int at = 0; at < EACH; at++) {
            int sort = (first + at) % EACH;
            CHECK(statuses[at].MPI_ERROR == (sort == 4 ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
            CHECK(list[at] == (sort == 1 ? sorts[1] : MPI_REQUEST_NULL));
            CHECK(sort > 3 || (statuses[at].MPI_TAG == sort && in[sort][sort == 3 ? 2 : 1] == 8));
        }
        MPI_Request_free(&sorts[1]);
    }
    MPI_Type_free(&ends);
}

static MPI_Comm seen_comm;
static int seen_code;

static void note(MPI_Comm *comm, int *code, ...) { seen_comm = *comm, seen_code = *code; }

static void a_handler_is_inherited_and_sees_added_codes(void) {
    MPI_Errhandler handler;
    MPI_Comm child;
    int class, code;
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_split(WORLD, 0, 0, &child);
    FAILS(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, -1, child));
    CHECK(seen_comm == child && seen_code == MPI_ERR_ROOT);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of tea");
    MPI_Comm_call_errhandler(WORLD, code);
    CHECK(seen_comm == WORLD && seen_code == code && mentions(code, "out of tea"));
    FAILS(class, code);
    MPI_Comm_free(&child);
}

SCENARIOS(MPI_THREAD_SINGLE, S(bad_arguments_return_their_class), S(a_handle_is_not_mistaken_for_its_successor),
          S(unsupported_calls_name_themselves), S(each_status_of_a_list_holds_its_own_error),
          S(blocks_whose_sizes_overflow_together_are_refused),
          S(a_refused_detach_leaves_the_buffer_attached), S(an_alignment_that_is_no_power_of_two_is_only_a_hint),
          S(of_many_requests_only_the_live_ones_are_accepted),
          S(a_list_of_every_sort_of_request_completes_each_in_its_place),
          S(a_handler_is_inherited_and_sees_added_codes))
