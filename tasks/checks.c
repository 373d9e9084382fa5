/* The checks that need nothing but the task's own text. */
#include <string.h>

#include "base/log.h"
#include "base/path.h"
#include "base/schema/confine.h"
#include "tasks/reading.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum {
    NAME_MAX_BYTES = 200,
};

static void replace(char **text, char *with)
{
    free(*text);
    *text = with;
}

const char *pd_name_fault(const char *name)
{
    size_t plain = strspn(name, WORD);
    if (plain > 0 && plain < NAME_MAX_BYTES / 2 && name[plain] == '\0') {
        return NULL;
    }
    PD_AUTO(char) *encoded = pd_path_encode_name(name);
    PD_AUTO(char) *printable = pd_printable(name);
    if (name[0] == '\0') {
        return "is empty";
    }
    if (strlen(encoded) > NAME_MAX_BYTES) {
        return "is longer than 200 bytes as a file name, where a special byte takes three";
    }
    bool clean = strcmp(printable, name) == 0 && strpbrk(name, "\n\t") == NULL;
    return clean ? NULL : "holds a control character, or a byte that is not UTF-8";
}

bool pd_check_name(const pd_input *in, void *value)
{
    const char *name = *(char **)value;
    if (in->node->filled && (name[0] == ' ' || pd_ends_with(name, " "))) {
        return pd_refuse(in, "\"%.200s\" starts or ends with a space; remove it", name);
    }
    const char *fault = pd_name_fault(name);
    return fault == NULL || pd_refuse(in, "the name %s; choose another", fault);
}

bool pd_check_image_name(const pd_input *in, void *value)
{
    const char *name = *(char **)value;
    if (name[0] == '.' || name[0] == '/' || pd_ends_with(name, "Dockerfile")) {
        return pd_refuse(in, "\"%s\" is a path; to build an image, write {build: FOLDER}", name);
    }
    if (name[strspn(name, WORD ":/@[]")] != '\0' || strstr(name, "://") != NULL) {
        return pd_refuse(in, "\"%s\" is not an image's name; %s", name,
                         strchr(name, '$') != NULL ? "${NAME} works only in sandbox.env"
                                                   : "write NAME:TAG, such as python:3.12");
    }
    return true;
}

bool pd_check_backend(const pd_input *in, void *value)
{
    const pd_task_reading *reading = in->decoder->context;
    const char *forced = reading->options->backend;
    const char *name = forced != NULL ? forced : *(char **)value;
    bool has_image = reading->image != NULL;
    bool is_monty = strcmp(name, "monty") == 0;
    pd_task_sandbox *sandbox =
        (pd_task_sandbox *)((char *)value - offsetof(pd_task_sandbox, backend));
    sandbox->has_stand_in = !has_image && (is_monty || strcmp(name, "auto") == 0) &&
                            pd_stand_in_image(in->decoder->walls) != NULL;
    const char *for_images = pd_walls_image_backend(in->decoder->walls);
    const char *fitting = has_image || sandbox->has_stand_in ? for_images : "local";
    replace(value, pd_strdup(strcmp(name, "auto") == 0 ? fitting : name));
    name = *(char **)value;
    if (is_monty || (strcmp(name, "local") != 0) == (has_image || sandbox->has_stand_in)) {
        return true;
    }
    PD_AUTO(char) *fault =
        has_image ? pd_strdup("the local back end cannot run an image; remove \"image\"")
                  : pd_format("the %s back end needs an image; add \"image\"", name);
    if (forced == NULL) {
        return pd_refuse(in, "%s, or write %s", fault, fitting);
    }
    const pd_node *blamed = has_image ? reading->image : reading->root;
    return pd_mistakes_add(in->decoder->mistakes, blamed->place, "%s, or drop --backend %s", fault,
                           forced);
}

void pd_task_check_build(const pd_input *root, const pd_task *task)
{
    if (task->image.build != NULL && pd_task_is_on_cluster(task)) {
        pd_input image = pd_input_member(root, "image");
        pd_refuse(&image, "the kubernetes back end builds no image; build it, push it to a "
                          "registry that the nodes reach, and write its name");
    }
}

static bool is_local_user(const char *name)
{
    return strcmp(name, "agent") == 0 || strcmp(name, "root") == 0 || strcmp(name, "1000") == 0 ||
           strcmp(name, "0") == 0;
}

static bool is_account(const char *name)
{
    return name[0] != '\0' && name[0] != '-' && name[strspn(name, WORD "@$")] == '\0';
}

bool pd_check_user(const pd_input *in, void *value)
{
    const char *text = *(char **)value;
    PD_AUTO(char) *user = pd_strndup(text, strcspn(text, ":"));
    const char *group = text[strlen(user)] == ':' ? text + strlen(user) + 1 : user;
    if (!is_account(user) || !is_account(group)) {
        return pd_refuse(in, "\"%s\" names no user; write %s", text, in->type->expected);
    }
    const pd_task_reading *reading = in->decoder->context;
    const char *backend = reading->task->sandbox.backend;
    bool has_image = reading->image != NULL || reading->task->sandbox.has_stand_in;
    if (backend != NULL && (strcmp(backend, "local") == 0 || strcmp(backend, "monty") == 0) &&
        !has_image && !(is_local_user(user) && is_local_user(group))) {
        return pd_refuse(in,
                         "the local back end has one user, and \"%s\" is not it; write agent, "
                         "root, 1000 or 0, or use an image",
                         text);
    }
    return true;
}

bool pd_check_sandbox_path(const pd_input *in, void *value)
{
    const char *path = *(char **)value;
    if (in->decoder->stored) {
        return true;
    }
    if (path[0] == '~' && (path[1] == '\0' || path[1] == '/')) {
        return pd_refuse(in, "\"~\" is not expanded; write the whole path");
    }
    if (pd_starts_with(path, "$HOME") || strstr(path, "${") != NULL) {
        return pd_refuse(in, "variables are not expanded in a path; write the whole path");
    }
    replace(value, pd_path_normalize(path));
    return pd_confine_path(in, in->node);
}

bool pd_check_target(const pd_input *in, void *value)
{
    static const char *const reserved[] = {"/proc", "/sys", "/dev", "/.paddock"};
    if (!pd_check_sandbox_path(in, value)) {
        return false;
    }
    for (size_t i = 0; i < PD_COUNT(reserved); i++) {
        if (pd_path_beneath(reserved[i], *(char **)value) != NULL) {
            return pd_refuse(in, "%s belongs to the sandbox itself; choose a path outside it",
                             reserved[i]);
        }
    }
    return true;
}

bool pd_check_workdir(const pd_input *in, void *value)
{
    if (!pd_check_target(in, value)) {
        return false;
    }
    const char *path = *(char **)value;
    if (strcmp(path, "/") == 0 || strcmp(in->node->text, PD_WORKDIR_OF_IMAGE) == 0) {
        return ((const pd_task_reading *)in->decoder->context)->image != NULL ||
               pd_refuse(in, "\"%s\" needs an image; add one, or choose a folder, such as /repo",
                         path);
    }
    return path[0] == '/' ||
           pd_refuse(in,
                     "\"%.200s\" is not absolute; write a path in the sandbox, such as /repo, and "
                     "name a host folder under \"repo\"",
                     in->node->text);
}

void pd_task_check_root(const pd_input *root, const pd_task *task)
{
    bool is_root = task->workdir != NULL && strcmp(task->workdir, "/") == 0;
    const char *odd =
        is_root && pd_task_image_node(root->node) != NULL ? pd_task_at_odds_with_root(task) : NULL;
    if (odd != NULL) {
        pd_input workdir = pd_input_member(root, "workdir");
        pd_refuse(&workdir, "all of / does not go with %s; choose a folder, such as /repo", odd);
    }
}

bool pd_check_pattern(const pd_input *in, void *value)
{
    const char *pattern = *(char **)value;
    if (pattern[0] == '!') {
        return pd_refuse(in, "\"!\" does not negate a pattern; bring files back with \"include\", "
                             "or write \\! for a name that starts with it");
    }
    return !pd_starts_with(pattern, "../") ||
           pd_refuse(in, "\"%.200s\" can match nothing; write it from the root of the copy",
                     pattern);
}

/* Other paths of a test may be absolute. Here "/repo/tests" would mean /repo/repo/tests. */
bool pd_check_work_pattern(const pd_input *in, void *value)
{
    const char *pattern = *(char **)value;
    const pd_task *task = ((const pd_task_reading *)in->decoder->context)->task;
    const char *workdir = task->workdir != NULL ? task->workdir : "/repo";
    const char *inside = pattern[0] == '/' ? pd_path_beneath(workdir, pattern) : NULL;
    if (inside == NULL || inside[0] == '\0' || strcmp(workdir, "/") == 0 || in->decoder->stored) {
        return pd_check_pattern(in, value);
    }
    return pd_refuse(in,
                     "a pattern starts at workdir, so write \"%.200s\"; or drop the first \"/\" "
                     "if you mean %.200s%.200s",
                     inside, workdir, pattern);
}

bool pd_check_agent_run(const pd_input *in, void *value)
{
    char **file = (char **)((char *)value + offsetof(pd_task_agent, run_file));
    char **script = (char **)((char *)value + offsetof(pd_task_agent, script));
    if (*file != NULL && pd_is_set(in->parent->node, "script")) {
        return pd_refuse(in->parent, "it has both \"run\" and \"script\"; keep one");
    }
    *script = PD_TAKE(*file);
    return true;
}

bool pd_check_agent(const pd_input *in, void *value)
{
    const pd_task_agent *agent = value;
    bool has_run = agent->run.count > 0;
    return has_run != (agent->script != NULL) ||
           pd_refuse(in, has_run ? "it has both \"run\" and \"script\"; keep one"
                                 : "it has neither \"run\" nor \"script\"; add one");
}

/* The template's own keys win, so that no row can replace a path that its author chose. */
bool pd_check_metadata(const pd_input *in, void *value)
{
    json_t *row = ((const pd_task_reading *)in->decoder->context)->row;
    if (row != NULL) {
        PD_AUTO(json_t) *own = *(json_t **)value;
        json_t *merged = json_object_size(own) > 0 ? json_copy(row) : json_incref(row);
        json_object_update(merged, own);
        *(json_t **)value = merged;
    }
    return true;
}

bool pd_check_result(const pd_input *in, void *value)
{
    const pd_task_test_result *result = value;
    if (result->junit != NULL && result->reward != NULL) {
        return pd_refuse(in, "it has both \"junit\" and \"reward\"; keep one");
    }
    if (result->junit == NULL && result->require.count > 0) {
        return pd_refuse(in, "\"require\" names tests of a JUnit report; add \"junit\"");
    }
    return in->node->kind != PD_NODE_MAP || result->junit != NULL || result->reward != NULL ||
           pd_refuse(in, "it names no file; write %s", in->type->expected);
}

bool pd_check_solution(const pd_input *in, void *value)
{
    const pd_task_solution *solution = value;
    int ways = (solution->patch.file != NULL || solution->patch.text != NULL) +
               (solution->run.count > 0) + (solution->from.count > 0);
    if (ways == 1 && solution->files.count > 0 && solution->run.count == 0) {
        return pd_refuse(in, "\"files\" are copied for \"run\"; write that, or remove them");
    }
    return ways == 1 || pd_refuse(in, "it has %s of \"patch\", \"run\" and \"from\"; %s one",
                                  ways == 0 ? "none" : "more than one", ways == 0 ? "add" : "keep");
}
