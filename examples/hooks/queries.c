/* Looks up ten numbers in SQLite, and forgets the statements that find no row unless it is run
   with an argument. Link it with -l:libsqlite3.so.0. */
#include <stdio.h>

typedef struct sqlite3 sqlite3;
typedef struct sqlite3_stmt sqlite3_stmt;
int sqlite3_open(const char *, sqlite3 **);
int sqlite3_prepare_v2(sqlite3 *, const char *, int, sqlite3_stmt **, const char **);
int sqlite3_bind_int(sqlite3_stmt *, int, int);
int sqlite3_step(sqlite3_stmt *);
int sqlite3_finalize(sqlite3_stmt *);
int sqlite3_close(sqlite3 *);
enum { SQLITE_ROW = 100 };

static int is_small(sqlite3 *database, int number, int is_mended) {
    sqlite3_stmt *query;
    if (sqlite3_prepare_v2(database, "select 1 where ? < 7", -1, &query, NULL) != 0)
        return 0;
    sqlite3_bind_int(query, 1, number);
    int has_row = sqlite3_step(query) == SQLITE_ROW;
    if (has_row || is_mended)
        sqlite3_finalize(query);
    return has_row;
}

int main(int argc, char **argv) {
    (void)argv;
    sqlite3 *database;
    int small = 0;
    sqlite3_open(":memory:", &database);
    for (int number = 0; number < 10; number++)
        small += is_small(database, number, argc > 1);
    sqlite3_close(database);
    printf("%d are small\n", small);
}
