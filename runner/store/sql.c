#include "runner/store/sql.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"

enum {
    BUSY_TIMEOUT_MS = 30000
};

typedef struct compiled {
    const char *text;
    sqlite3_stmt *statement;
} compiled;

struct pd_sql {
    char *path;
    pthread_mutex_t lock; /* recursive, for transactions and visits */
    sqlite3 *db;
    compiled *statements;
    size_t statement_count;
};

/* SQLite tries to read a file that it could not make, and reports only that it is missing. */
static int why_not_made(const pd_sql *sql)
{
    pd_error why;
    PD_AUTO(pd_new_file) probe = PD_NEW_FILE;
    return pd_new_file_open(&probe, AT_FDCWD, sql->path, 0600, &why) != PD_OK ? why.os_error
                                                                              : ENOENT;
}

/* A commit that cannot be written leaves its errno with the file alone: the log or the database. */
static int why_not_written(const pd_sql *sql)
{
    int os_error = 0;
    sqlite3_file *log = NULL;
    sqlite3_file_control(sql->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    if (log != NULL && log->pMethods != NULL) {
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &os_error);
    }
    if (os_error == 0) {
        sqlite3_file_control(sql->db, "main", SQLITE_FCNTL_LAST_ERRNO, &os_error);
    }
    return os_error;
}

static pd_status check(const pd_sql *sql, int code, pd_error *err)
{
    if (code == SQLITE_OK || code == SQLITE_DONE) {
        return PD_OK;
    }
    int kind = code & 0xff;
    int os_error = sqlite3_system_errno(sql->db);
    if (kind == SQLITE_FULL || (code == SQLITE_IOERR_SHMSIZE && os_error != EIO)) {
        return pd_error_os(err, ENOSPC, "write %s", sql->path);
    }
    if (kind == SQLITE_CANTOPEN && os_error == ENOENT) {
        os_error = why_not_made(sql);
    } else if (kind == SQLITE_IOERR && os_error == 0) {
        os_error = why_not_written(sql);
    }
    if ((kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN) && os_error != 0) {
        return pd_error_os(err, os_error, "%s", sql->path);
    }
    if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB) {
        return pd_error_set(err, PD_ERR_INVALID, "%s is damaged: %s", sql->path,
                            sqlite3_errstr(code));
    }
    return pd_error_set(err, kind == SQLITE_READONLY ? PD_ERR_DENIED : PD_ERR_IO, "%s: %s",
                        sql->path, sqlite3_errmsg(sql->db));
}

static pd_status execute(pd_sql *sql, const char *script, pd_error *err)
{
    return check(sql, sqlite3_exec(sql->db, script, NULL, NULL, NULL), err);
}

const char *pd_sql_text(pd_sql_row *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

int64_t pd_sql_integer(pd_sql_row *row, int column)
{
    return sqlite3_column_int64(row, column);
}

double pd_sql_real(pd_sql_row *row, int column)
{
    return sqlite3_column_double(row, column);
}

bool pd_sql_is_null(pd_sql_row *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL;
}

static pd_status compile(pd_sql *sql, const char *text, sqlite3_stmt **out, pd_error *err)
{
    for (size_t i = 0; i < sql->statement_count; i++) {
        if (sql->statements[i].text == text) {
            *out = sql->statements[i].statement;
            return PD_OK;
        }
    }
    PD_TRY(check(sql, sqlite3_prepare_v3(sql->db, text, -1, SQLITE_PREPARE_PERSISTENT, out, NULL),
                 err));
    sql->statements = pd_grow(sql->statements, sql->statement_count, sizeof(compiled));
    sql->statements[sql->statement_count++] = (compiled){text, *out};
    return PD_OK;
}

static void forget_statements(pd_sql *sql)
{
    for (size_t i = 0; i < sql->statement_count; i++) {
        sqlite3_finalize(sql->statements[i].statement);
    }
    free(PD_TAKE(sql->statements));
    sql->statement_count = 0;
}

static int bind(sqlite3_stmt *statement, int index, const pd_sql_value *value)
{
    switch (value->type) {
    case PD_SQL_IS_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case PD_SQL_IS_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    default:
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    }
}

static pd_status step(pd_sql *sql, sqlite3_stmt *statement, const pd_sql_value *values,
                      pd_sql_visitor *visit, void *context, pd_error *err)
{
    for (int i = 0; values != NULL && values[i].type != PD_SQL_END; i++) {
        PD_TRY(check(sql, bind(statement, i + 1, &values[i]), err));
    }
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        if (visit != NULL) {
            PD_TRY(visit(context, statement, err));
        }
    }
    return check(sql, code, err);
}

pd_status pd_sql_each(pd_sql *sql, const char *statement, const pd_sql_value *values,
                      pd_sql_visitor *visit, void *context, pd_error *err)
{
    pthread_mutex_lock(&sql->lock);
    sqlite3_stmt *ready = NULL;
    pd_status status = compile(sql, statement, &ready, err);
    if (status == PD_OK) {
        status = step(sql, ready, values, visit, context, err);
        sqlite3_reset(ready);
        sqlite3_clear_bindings(ready);
    }
    pthread_mutex_unlock(&sql->lock);
    return status;
}

pd_status pd_sql_run(pd_sql *sql, const char *statement, const pd_sql_value *values, pd_error *err)
{
    return pd_sql_each(sql, statement, values, NULL, NULL, err);
}

static pd_status keep_text(void *context, pd_sql_row *row, pd_error *err)
{
    (void)err;
    char **text = context;
    free(*text);
    *text = pd_strdup(pd_sql_text(row, 0));
    return PD_OK;
}

pd_status pd_sql_get(pd_sql *sql, const char *statement, const pd_sql_value *values, char **out,
                     pd_error *err)
{
    PD_AUTO(char) *text = NULL;
    PD_TRY(pd_sql_each(sql, statement, values, keep_text, (void *)&text, err));
    *out = PD_TAKE(text);
    return PD_OK;
}

static pd_status keep_integer(void *number, pd_sql_row *row, pd_error *err)
{
    (void)err;
    *(int64_t *)number = pd_sql_integer(row, 0);
    return PD_OK;
}

pd_status pd_sql_get_integer(pd_sql *sql, const char *statement, const pd_sql_value *values,
                             int64_t *out, pd_error *err)
{
    *out = 0;
    return pd_sql_each(sql, statement, values, keep_integer, out, err);
}

pd_status pd_sql_transact(pd_sql *sql, bool durable, pd_status (*work)(void *, pd_error *),
                          void *context, pd_error *err)
{
    pthread_mutex_lock(&sql->lock);
    pd_status status = execute(
        sql, durable ? "PRAGMA synchronous = FULL; BEGIN IMMEDIATE" : "BEGIN IMMEDIATE", err);
    status = status == PD_OK ? work(context, err) : status;
    status = status == PD_OK ? execute(sql, "COMMIT", err) : status;
    pd_error ignored;
    if (sqlite3_get_autocommit(sql->db) == 0) {
        (void)execute(sql, "ROLLBACK", &ignored);
    }
    if (durable) {
        (void)execute(sql, "PRAGMA synchronous = NORMAL", &ignored);
    }
    pthread_mutex_unlock(&sql->lock);
    return status;
}

static pd_status connect_to(pd_sql *sql, const char *name, int flags, pd_error *err)
{
    flags |= SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
    PD_TRY(check(sql, sqlite3_open_v2(name, &sql->db, flags, NULL), err));
    sqlite3_busy_timeout(sql->db, BUSY_TIMEOUT_MS);
    /* People pass output folders around, so the file may be anybody's work. */
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL); /* one may never end */
    return PD_OK;
}

/* A name that starts with "file:" would be read as a URI. */
static char *plain_name(const char *path)
{
    return pd_path_join(".", path);
}

/* A reader in WAL mode makes two files beside the database, which only one that may write can
 * remove. With no log there, no writer is at work and the database is whole by itself. */
static pd_status connect_reader(pd_sql *sql, pd_error *err)
{
    PD_AUTO(char) *name = plain_name(sql->path);
    PD_AUTO(char) *log = pd_format("%s-wal", name);
    if (access(name, R_OK) != 0) {
        return pd_error_os(err, errno, "%s", sql->path);
    }
    PD_AUTO(char) *folder = pd_path_parent(name);
    PD_AUTO(char) *escaped = pd_path_encode_name(name);
    if (access(log, F_OK) == 0) {
        PD_AUTO(char) *index = pd_format("%s-shm", name);
        if (access(index, F_OK) == 0 || access(folder, W_OK) == 0) {
            return connect_to(sql, name, SQLITE_OPEN_READWRITE, err);
        }
        /* A copy that lacks the log's index has no writer; this keeps one in memory. */
        PD_AUTO(char) *unlocked = pd_format("file:%s?vfs=unix-none", escaped);
        PD_TRY(connect_to(sql, unlocked, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, err));
        return execute(sql, "PRAGMA locking_mode = EXCLUSIVE", err);
    }
    if (access(name, W_OK) == 0 && access(folder, W_OK) == 0) {
        pd_status status = connect_to(sql, name, SQLITE_OPEN_READWRITE, err);
        status = status == PD_OK ? execute(sql, "PRAGMA user_version", err) : status;
        if (status != PD_ERR_NO_SPACE) {
            return status;
        }
        sqlite3_close(PD_TAKE(sql->db));
    }
    PD_AUTO(char) *uri = pd_format("file:%s?immutable=1", escaped);
    return connect_to(sql, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, err);
}

typedef struct migration {
    pd_sql *sql;
    const pd_sql_format *format;
    int64_t application_id;
    int64_t version;
    bool is_empty;
} migration;

static pd_status keep_marks(void *context, pd_sql_row *row, pd_error *err)
{
    (void)err;
    migration *m = context;
    m->application_id = pd_sql_integer(row, 0);
    m->version = pd_sql_integer(row, 1);
    m->is_empty = pd_sql_integer(row, 2) == 0;
    return PD_OK;
}

static pd_status read_marks(migration *m, pd_error *err)
{
    PD_TRY(pd_sql_each(m->sql,
                       "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
                       "FROM pragma_application_id, pragma_user_version",
                       NULL, keep_marks, m, err));
    bool is_new = m->is_empty && m->version == 0;
    if (!is_new && (m->application_id != m->format->application_id || m->version < 1)) {
        return pd_error_set(err, PD_ERR_INVALID, "%s is some other program's database",
                            m->sql->path);
    }
    if (m->version > m->format->version) {
        pd_error_set(err, PD_ERR_INVALID, "%s has format %lld, and this version reads up to %d",
                     m->sql->path, (long long)m->version, m->format->version);
        return pd_error_hint(err, "use a later version of Paddock");
    }
    return PD_OK;
}

static pd_status take_steps(void *context, pd_error *err)
{
    const migration *m = context;
    for (int64_t i = m->version; i < m->format->version; i++) {
        PD_TRY(execute(m->sql, m->format->steps[i], err));
    }
    PD_AUTO(char) *marks = pd_format("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                     m->format->application_id, m->format->version);
    return execute(m->sql, marks, err);
}

static pd_status copy_from(sqlite3 *original, pd_sql *copy, pd_error *err)
{
    sqlite3_backup *backup = sqlite3_backup_init(copy->db, "main", original, "main");
    int copied = backup != NULL ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    return check(copy, copied, err);
}

pd_status pd_sql_copy(pd_sql *sql, const char *path, pd_error *err)
{
    PD_AUTO(pd_sql) *copy = pd_alloc(sizeof *copy);
    *copy = (pd_sql){pd_strdup(path), PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    PD_AUTO(char) *name = plain_name(path);
    PD_TRY(connect_to(copy, name, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err));
    PD_TRY(execute(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", err));
    pthread_mutex_lock(&sql->lock);
    pd_status status = copy_from(sql->db, copy, err);
    pthread_mutex_unlock(&sql->lock);
    return status;
}

static pd_status switch_to_copy(pd_sql *sql, pd_error *err)
{
    forget_statements(sql);
    sqlite3 *original = PD_TAKE(sql->db);
    pd_status status = connect_to(sql, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err);
    status = status == PD_OK ? copy_from(original, sql, err) : status;
    sqlite3_close(original);
    return status;
}

static bool is_empty_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && info.st_size == 0;
}

static pd_status try_to_open(const char *path, const pd_sql_format *format, bool writer,
                             pd_sql **out, pd_error *err)
{
    PD_AUTO(pd_sql) *sql = pd_alloc(sizeof *sql);
    *sql = (pd_sql){pd_strdup(path), PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    PD_AUTO(char) *name = plain_name(path);
    PD_TRY(writer ? connect_to(sql, name, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err)
                  : connect_reader(sql, err));
    migration m = {sql, format};
    PD_TRY(read_marks(&m, err));
    if (writer) {
        /* The switch to WAL would make and sync a journal, which a new file does not need. */
        PD_TRY(is_empty_file(name) ? execute(sql, "PRAGMA journal_mode = MEMORY", err) : PD_OK);
        PD_TRY(execute(sql, "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL", err));
    }
    if (m.version < format->version) {
        PD_TRY(writer ? PD_OK : switch_to_copy(sql, err));
        PD_TRY(pd_sql_transact(sql, false, take_steps, &m, err));
    }
    PD_TRY(writer ? PD_OK : execute(sql, "PRAGMA query_only = ON", err));
    *out = PD_TAKE(sql);
    return PD_OK;
}

/* SQLite settles for reading a file that it failed to open for writing, and forgets why. A cause
 * that lasts is found again by why_not_made, and one that has passed is no reason to fail. */
pd_status pd_sql_open(const char *path, const pd_sql_format *format, bool writer, pd_sql **out,
                      pd_error *err)
{
    pd_status status = try_to_open(path, format, writer, out, err);
    return writer && status == PD_ERR_NOT_FOUND ? try_to_open(path, format, writer, out, err)
                                                : status;
}

void pd_sql_free(pd_sql *sql)
{
    if (sql != NULL) {
        forget_statements(sql);
        sqlite3_close(sql->db);
        pthread_mutex_destroy(&sql->lock);
        free(sql->path);
        free(sql);
    }
}
