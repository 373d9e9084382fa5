/* Finds the columns of a template, and what each stands in. */
#include <string.h>

#include "base/path.h"
#include "base/schema/kinds.h"
#include "tasks/template/form.h"
#include "tasks/template/shell.h"

#define NO_BREAK_SPACE "\u00a0"
#define LITERAL "write {{{{ for the characters themselves"

typedef struct parser {
    pd_made *made;
    pd_mistakes *mistakes;
    const pd_node *python;
} parser;

static size_t space_at(const char *at)
{
    return pd_starts_with(at, NO_BREAK_SPACE) ? strlen(NO_BREAK_SPACE) : *at == ' ' || *at == '\t';
}

static char *trimmed(parser *p, const char *from, const char *to)
{
    while (from < to && space_at(from) > 0) {
        from += space_at(from);
    }
    const char *end = from;
    for (const char *at = from; at < to; at += PD_MAX(space_at(at), 1)) {
        end = space_at(at) > 0 ? end : at + 1;
    }
    return pd_made_adopt(p->made, pd_strndup(from, (size_t)(end - from)));
}

/* `at` is just past "{{". Returns what follows "}}", or NULL. */
static const char *parse_column(parser *p, const pd_node *node, const char *at, pd_piece *piece)
{
    const char *end = at + strcspn(at, "{}\n");
    if (!pd_starts_with(end, "}}")) {
        pd_mistakes_add(p->mistakes, node->place,
                        "this \"{{\" starts no {{ column }}; close it, or " LITERAL);
        return NULL;
    }
    const char *bar = memchr(at, '|', (size_t)(end - at));
    piece->column = trimmed(p, at, bar != NULL ? bar : end);
    piece->as_json = bar != NULL;
    if (piece->column[0] == '\0') {
        pd_mistakes_add(p->mistakes, node->place,
                        "this \"{{\" names no column; name one, or " LITERAL);
        return NULL;
    }
    const char *filter = bar != NULL ? trimmed(p, bar + 1, end) : "json";
    if (strcmp(filter, "json") != 0) {
        pd_mistakes_add(p->mistakes, node->place,
                        "unknown filter \"%.60s\"; the only one is {{ column | json }}", filter);
        return NULL;
    }
    return end + strlen("}}");
}

static bool parse_pieces(parser *p, pd_form *form)
{
    const char *at = form->node->text;
    char *out = pd_made_alloc(p->made, strlen(at) + 1);
    size_t most = 1;
    for (const char *mark = strstr(at, "{{"); mark != NULL; mark = strstr(mark + 2, "{{")) {
        most++;
    }
    form->pieces = pd_made_alloc(p->made, most * sizeof *form->pieces);
    form->pieces[0].text = out;
    form->piece_count = 1;
    while (at != NULL && *at != '\0') {
        if (pd_starts_with(at, "{{{{")) {
            out = stpcpy(out, "{{");
            at += strlen("{{{{");
        } else if (pd_starts_with(at, "{{") && at[2] != '{') {
            at = parse_column(p, form->node, at + 2, &form->pieces[form->piece_count - 1]);
            form->pieces[form->piece_count++].text = ++out;
        } else {
            *out++ = *at++;
        }
    }
    return at != NULL;
}

static void check_shell(parser *p, const pd_form *form)
{
    PD_AUTO(char) *script = pd_alloc(strlen(form->node->text) + 1);
    char *out = script;
    for (size_t i = 0; i < form->piece_count; i++) {
        out = stpcpy(out, form->pieces[i].text);
        *out++ = form->pieces[i].column != NULL ? PD_SHELL_HOLE : '\0';
    }
    size_t offset = 0;
    const char *where = pd_shell_find_unsafe(script, &offset);
    if (where == NULL) {
        return;
    }
    const pd_piece *piece = form->pieces;
    for (size_t i = 0; i < offset; i++) {
        piece += script[i] == PD_SHELL_HOLE;
    }
    pd_mistakes_add(p->mistakes, form->node->place,
                    "{{ %.60s }} is %s, where a row could become shell code; it is quoted for you, "
                    "so write it as a bare word, or start with value={{ %.60s }}; and use $value",
                    piece->column, where, piece->column);
}

static void parse_scalar(parser *p, pd_form *form)
{
    form->changes = strstr(form->node->text, "{{") != NULL;
    if (!form->changes || !parse_pieces(p, form)) {
        return;
    }
    const char *last = form->pieces[form->piece_count - 1].text;
    /* A command in a block ends in a line break that nobody wrote. */
    form->whole = form->piece_count == 2 && form->pieces[0].text[0] == '\0' &&
                  (last[0] == '\0' || (form->shell && strcmp(last, "\n") == 0));
    if (form->node == p->python && form->piece_count > 1 && !form->whole) {
        pd_mistakes_add(p->mistakes, form->node->place, PD_NO_COLUMN_IN_PYTHON ", or " LITERAL);
    } else if (form->shell && !form->whole) {
        check_shell(p, form);
    }
}

/* The type that reads this node, past short forms and lists of one. */
static const pd_type *reader_of(const pd_type *type, const pd_node *node)
{
    if (type != NULL && type->item != NULL && node->kind != PD_NODE_LIST) {
        return reader_of(type->item, node);
    }
    const pd_field *alone = type != NULL && type->fields != NULL ? pd_short_form(type) : NULL;
    return alone != NULL && node->kind != PD_NODE_MAP ? reader_of(alone->type, node) : type;
}

static bool is_shell(const pd_node *word)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ash", "ksh", "zsh"};
    for (size_t i = 0; word->text != NULL && i < PD_COUNT(shells); i++) {
        if (strcmp(pd_path_name(word->text), shells[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* The index of the script in an argv such as [bash, -ec, SCRIPT], or else 0. */
static size_t script_index(const pd_node *argv)
{
    bool shell = false;
    bool flagged = false;
    for (size_t i = 0; i < argv->count; i++) {
        const pd_node *word = argv->entries[i].value;
        const char *text = word->text != NULL ? word->text : "";
        bool is_option = shell && (text[0] == '-' || text[0] == '+');
        if (flagged && !is_option) {
            return i;
        }
        if (is_option && text[1] != '-') {
            flagged = flagged || strchr(text, 'c') != NULL;
            i += strpbrk(text, "oO") != NULL; /* which takes a word, such as pipefail */
        }
        shell = shell || is_shell(word);
    }
    return 0;
}

static void parse_node(parser *p, pd_form *form, const pd_type *type);

static void parse_entries(parser *p, pd_form *form, const pd_type *type)
{
    const pd_node *node = form->node;
    const pd_kind *kind = type != NULL ? type->kind : NULL;
    size_t script = kind == &pd_command_kind ? script_index(node) : 0;
    form->children = pd_made_alloc(p->made, node->count * sizeof *form->children);
    for (size_t i = 0; i < node->count; i++) {
        const pd_node *key = node->entries[i].key;
        const pd_type *inner = kind == &pd_data_kind ? type : NULL;
        const pd_field *field =
            key != NULL && kind == &pd_record_kind ? pd_field_named(type, key->text) : NULL;
        if (field != NULL) {
            inner = field->type;
        } else if (key == NULL && type != NULL && type->item != NULL) {
            inner = type->item;
        }
        if (key != NULL && strstr(key->text, "{{") != NULL) {
            pd_mistakes_add(p->mistakes, key->place,
                            "only values are filled in; write the key in full");
        }
        pd_form *child = &form->children[i];
        child->node = node->entries[i].value;
        child->shell = i > 0 && i == script;
        child->nullable =
            field != NULL ? !field->required : kind == &pd_record_kind || kind == &pd_data_kind;
        child->spreads = key == NULL && kind != &pd_data_kind &&
                         (inner == NULL || inner->kind != &pd_command_kind);
        parse_node(p, child, inner);
        form->changes = form->changes || child->changes;
    }
}

static void parse_node(parser *p, pd_form *form, const pd_type *type)
{
    type = reader_of(type, form->node);
    if (form->node->kind != PD_NODE_SCALAR) {
        parse_entries(p, form, type);
        return;
    }
    const pd_kind *kind = type != NULL ? type->kind : NULL;
    form->shell = form->shell || kind == &pd_command_kind;
    form->amount = kind == &pd_number_kind || kind == &pd_count_kind || kind == &pd_size_kind ||
                   kind == &pd_duration_kind;
    parse_scalar(p, form);
}

pd_template *pd_template_parse(const pd_node *root, const pd_type *type, const pd_node *python,
                               pd_mistakes *mistakes)
{
    PD_AUTO(pd_template) *template = pd_alloc(sizeof *template);
    size_t before = mistakes->count;
    template->root.node = root;
    parse_node(&(parser){&template->made, mistakes, python}, &template->root, type);
    return mistakes->count == before ? PD_TAKE(template) : NULL;
}

bool pd_template_is_column(const pd_node *node)
{
    return node->text != NULL && pd_starts_with(node->text, "{{");
}

void pd_template_free(pd_template *template)
{
    if (template != NULL) {
        pd_made_cleanup(&template->made);
        free(template);
    }
}
