/* Our way into SQLite: a versioned database in WAL mode, and statements with typed arguments.
 * Threads may share a handle. */
#ifndef PD_RUNNER_SQL_H
#define PD_RUNNER_SQL_H

#include "base/memory.h"

typedef struct pd_sql pd_sql;

/* Step N takes a database from format N to N + 1, and the first makes it. A released step is never
 * edited: a change of format is one more step. */
typedef struct pd_sql_format {
    int application_id;
    const char *const *steps;
    int version; /* the count of steps */
} pd_sql_format;

/* A writer makes the file if it is missing, and migrates an older one, wholly or not at all. A
 * reader changes nothing: it sees an older one through a migrated copy, and needs no right to
 * write. A later format, or a file that is not ours, is PD_ERR_INVALID. */
pd_status pd_sql_open(const char *path, const pd_sql_format *format, bool writer, pd_sql **out,
                      pd_error *err);
void pd_sql_free(pd_sql *sql);
PD_DEFINE_AUTO(pd_sql, pd_sql_free)

/* Writes the database, as it is at one moment, to a new file that is not synced. */
pd_status pd_sql_copy(pd_sql *sql, const char *path, pd_error *err);

typedef struct pd_sql_value {
    enum {
        PD_SQL_END,
        PD_SQL_IS_TEXT, /* NULL if `text` is */
        PD_SQL_IS_INTEGER,
        PD_SQL_IS_REAL,
    } type;
    const char *text;
    int64_t integer;
    double real;
} pd_sql_value;

#define PD_SQL_TEXT(value) ((pd_sql_value){PD_SQL_IS_TEXT, .text = (value)})
#define PD_SQL_INTEGER(value) ((pd_sql_value){PD_SQL_IS_INTEGER, .integer = (value)})
#define PD_SQL_REAL(value) ((pd_sql_value){PD_SQL_IS_REAL, .real = (value)})
#define PD_SQL_VALUES(...) ((const pd_sql_value[]){__VA_ARGS__, {PD_SQL_END}})

/* It lasts, as its texts do, until the visit returns. */
typedef struct sqlite3_stmt pd_sql_row;

const char *pd_sql_text(pd_sql_row *row, int column); /* NULL for NULL */
int64_t pd_sql_integer(pd_sql_row *row, int column);
double pd_sql_real(pd_sql_row *row, int column);
bool pd_sql_is_null(pd_sql_row *row, int column);

typedef pd_status pd_sql_visitor(void *context, pd_sql_row *row, pd_error *err);

/* `statement` is a literal, since its compiled form is kept under its address. `values` are ?1, ?2
 * and so on, and may be NULL. A visit must not run the same statement. */
pd_status pd_sql_each(pd_sql *sql, const char *statement, const pd_sql_value *values,
                      pd_sql_visitor *visit, void *context, pd_error *err);

/* What it changes outlasts the process at once, and a power cut after the next durable commit. */
pd_status pd_sql_run(pd_sql *sql, const char *statement, const pd_sql_value *values, pd_error *err);

/* The first column of the last row; NULL if there is none. The caller frees *out. */
pd_status pd_sql_get(pd_sql *sql, const char *statement, const pd_sql_value *values, char **out,
                     pd_error *err);

/* The same as a number; 0 for none. */
pd_status pd_sql_get_integer(pd_sql *sql, const char *statement, const pd_sql_value *values,
                             int64_t *out, pd_error *err);

/* Commits all that `work` does, or nothing if it fails. Other threads wait meanwhile. */
pd_status pd_sql_transact(pd_sql *sql, bool durable, pd_status (*work)(void *, pd_error *),
                          void *context, pd_error *err);

#endif
