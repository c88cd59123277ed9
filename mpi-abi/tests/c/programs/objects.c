/* Groups, communicators, attributes, info and topologies, on four ranks. */
#include "check.h"

static MPI_Group everyone;

/* Frees the group, and returns the world ranks of its members followed by -1. */
static int *members(MPI_Group group) {
    static int found[MAX_RANKS + 1];
    int count;
    MPI_Group_size(group, &count);
    MPI_Group_translate_ranks(group, count, (int[]){0, 1, 2, 3}, everyone, found);
    found[count] = -1;
    MPI_Group_free(&group);
    return found;
}

static int *members_of(MPI_Comm comm) {
    MPI_Group group;
    int count, counted;
    MPI_Comm_size(comm, &count);
    MPI_Allreduce((int[]){1}, &counted, 1, MPI_INT, MPI_SUM, comm);
    CHECK(counted == count);
    MPI_Comm_group(comm, &group);
    MPI_Comm_free(&comm);
    return members(group);
}

static void groups_keep_the_order_of_their_first_operand(void) {
    MPI_Group a, b, made;
    int result;
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 3, (int[]){3, 0, 2}, &a);
    MPI_Group_range_excl(everyone, 1, (int[][3]){{3, 2, -2}}, &b);
    MPI_Group_intersection(a, b, &made);
    CHECK_INTS(members(made), 0, 2, -1);
    MPI_Group_difference(a, b, &made);
    CHECK_INTS(members(made), 3, -1);
    MPI_Group_union(a, b, &made);
    MPI_Group_compare(made, everyone, &result);
    CHECK(result == MPI_SIMILAR);
    CHECK_INTS(members(made), 3, 0, 2, 1, -1);
    MPI_Group_rank(a, &result);
    CHECK(result == ((int[]){1, MPI_UNDEFINED, 2, 0})[rank]);
    MPI_Group_difference(a, a, &made);
    CHECK(made == MPI_GROUP_EMPTY);
    MPI_Group_free(&a), MPI_Group_free(&b), MPI_Group_free(&everyone);
}

static void communicators_have_the_members_asked_for(void) {
    MPI_Comm made;
    MPI_Group group;
    MPI_Request request;
    int result;
    MPI_Comm_group(WORLD, &everyone);
    MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 7, -rank, &made);
    if (rank == 1) CHECK(made == MPI_COMM_NULL); else CHECK_INTS(members_of(made), 3, 2, 0, -1);
    MPI_Group_incl(everyone, 2, (int[]){rank | 2, rank & 1}, &group);
    MPI_Comm_create(WORLD, group, &made);
    CHECK_INTS(members_of(made), rank | 2, rank & 1, -1);
    if (rank % 2) {
        MPI_Comm_create_group(WORLD, group, 5, &made);
        CHECK_INTS(members_of(made), 3, 1, -1);
    }
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
    CHECK_INTS(members_of(made), 0, 1, 2, 3, -1);
    MPI_Comm_idup(WORLD, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_compare(made, WORLD, &result);
    CHECK(result == MPI_CONGRUENT);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(made)) == made);
    CHECK_INTS(members_of(made), 0, 1, 2, 3, -1);
    MPI_Comm_dup(MPI_COMM_SELF, &made);
    CHECK_INTS(members_of(made), rank, -1);
    MPI_Group_free(&group), MPI_Group_free(&everyone);
}

static int copy_next(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
    *(char **)copy = (char *)value + 1, *flag = 1;
    return MPI_SUCCESS;
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *log) {
    strncat(log, value, 1);
    return MPI_SUCCESS;
}

static void attributes_are_copied_and_deleted_by_their_callbacks(void) {
    char log[8] = "", *value;
    int copied, private, flag, *bound;
    MPI_Comm first, second;
    MPI_Comm_create_keyval(copy_next, note_deletion, &copied, log);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &private, NULL);
    MPI_Comm_dup(WORLD, &first);
    MPI_Comm_set_attr(first, copied, "a");
    MPI_Comm_set_attr(first, copied, "bc");
    MPI_Comm_set_attr(first, private, "x");
    MPI_Comm_dup(first, &second);
    MPI_Comm_get_attr(second, private, &value, &flag);
    CHECK(!flag);
    MPI_Comm_free_keyval(&copied), MPI_Comm_free_keyval(&private);
    MPI_Comm_free(&second), MPI_Comm_free(&first);
    CHECK(strcmp(log, "acb") == 0 && copied == MPI_KEYVAL_INVALID);
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &flag);
    MPI_Sendrecv_replace(&flag, 1, MPI_INT, right, *bound, left, *bound, WORLD, MPI_STATUS_IGNORE);
    CHECK(flag && *bound >= 32767);
}

static int last_words(MPI_Comm comm, int key, void *value, void *state) {
    if (rank == 0) puts("deleted while the library still runs");
    return MPI_Barrier(WORLD);
}

static void finalizing_deletes_the_attributes_of_self_first(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_words, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void names_and_info_hold_text(void) {
    char text[MPI_MAX_INFO_KEY];
    int length = 3, flag;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "one", "old"), MPI_Info_set(info, "two", "2"), MPI_Info_set(info, "one", "newer");
    MPI_Info_get_string(info, "one", &length, text, &flag);
    CHECK(flag && length == 6 && strcmp(text, "ne") == 0);
    MPI_Info_delete(info, "one");
    MPI_Info_get_nthkey(info, 0, text);
    CHECK(strcmp(text, "two") == 0);
    MPI_Info_free(&info);
    MPI_Comm_get_name(WORLD, text, &length);
    CHECK(strcmp(text, "MPI_COMM_WORLD") == 0 && length == 14);
    MPI_Type_get_name(MPI_DOUBLE_INT, text, &length);
    CHECK(strcmp(text, "MPI_DOUBLE_INT") == 0);
}

static void grids_are_balanced_and_row_major(void) {
    int dims[3] = {0, 0, 0}, periods[2], at[2], source, dest;
    MPI_Comm grid, column;
    MPI_Dims_create(72, 2, dims);
    CHECK_INTS(dims, 9, 8);
    dims[0] = dims[2] = 0, dims[1] = 5;
    MPI_Dims_create(60, 3, dims);
    CHECK_INTS(dims, 4, 5, 3);
    MPI_Comm_group(WORLD, &everyone);
    MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 1}, 0, &grid);
    MPI_Cart_get(grid, 2, dims, periods, at);
    CHECK_INTS(at, rank / 2, rank % 2);
    MPI_Cart_shift(grid, 0, 1, &source, &dest);
    CHECK(rank < 2 ? source == MPI_PROC_NULL && dest == rank + 2 : dest == MPI_PROC_NULL);
    MPI_Cart_rank(grid, (int[]){1, -1}, &dest);
    CHECK(dest == 3);
    MPI_Cart_sub(grid, (int[]){1, 0}, &column);
    CHECK_INTS(members_of(column), rank % 2, rank % 2 + 2, -1);
    MPI_Comm_free(&grid), MPI_Group_free(&everyone);
    MPI_Cart_create(WORLD, 1, (int[]){3}, periods, 0, &grid);
    CHECK((grid == MPI_COMM_NULL) == (rank == 3));
    if (rank < 3) MPI_Comm_free(&grid);
}

static void one_rank_may_describe_a_distributed_graph(void) {
    MPI_Comm graph;
    int source, dest, weights[2], got;
    MPI_Dist_graph_create(WORLD, rank ? 0 : 4, (int[]){0, 1, 2, 3}, (int[]){1, 1, 1, 1}, (int[]){1, 2, 3, 0},
                          rank ? MPI_WEIGHTS_EMPTY : (int[]){10, 11, 12, 13}, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors(graph, 1, &source, &weights[0], 1, &dest, &weights[1]);
    CHECK(source == left && dest == right);
    CHECK_INTS(weights, 10 + left, 10 + rank);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, &got, 1, MPI_INT, graph);
    CHECK(got == left);
    MPI_Comm_free(&graph);
}

SCENARIOS(MPI_THREAD_SERIALIZED, S(groups_keep_the_order_of_their_first_operand),
          S(communicators_have_the_members_asked_for),
          S(attributes_are_copied_and_deleted_by_their_callbacks),
          S(finalizing_deletes_the_attributes_of_self_first), S(names_and_info_hold_text),
          S(grids_are_balanced_and_row_major), S(one_rank_may_describe_a_distributed_graph))
