/* The key `models` of a job. No message shows a model's key. */
#include "tasks/model_parts.h"

#include <string.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define DAY_MS 86400000.0
#define CHEAPEST 0.001 /* dollars for a million tokens */

enum {
    MODELS_MAX = 1000,
};

/* Price lists often go by the token. Taken for a million, such a price would defeat the budget. */
static bool check_price(const pd_input *in, void *value)
{
    double price = *(double *)value;
    return price == 0 || price >= CHEAPEST ||
           pd_refuse(in, "%.60s looks like the price of one token; write that of a million",
                     in->node->text);
}

static bool check_prices(const pd_input *in, void *value)
{
    pd_model_prices *prices = value;
    prices->known = true;
    prices->cache_read = pd_is_set(in->node, "cache_read") ? prices->cache_read : prices->input;
    prices->cache_write = pd_is_set(in->node, "cache_write") ? prices->cache_write : prices->input;
    return true;
}

static const pd_type price = {&pd_number_kind, "dollars for a million tokens", .most = 1e9,
                              .check = check_price};
static const pd_field price_fields[] = {
    {"input", "Of tokens that the model reads.", &price, offsetof(pd_model_prices, input),
     .required = true, .synonyms = "in prompt"},
    {"output", "Of tokens that it writes.", &price, offsetof(pd_model_prices, output),
     .required = true, .synonyms = "out completion"},
    {"cache_read", "Of input that its cache has. Without it: as input.", &price,
     offsetof(pd_model_prices, cache_read), .synonyms = "cached cached_input cache"},
    {"cache_write", "Of input that it adds to its cache. Without it: as input.", &price,
     offsetof(pd_model_prices, cache_write), .synonyms = "cache_creation"},
    {0},
};
const pd_type pd_prices_type = {&pd_record_kind, PD_PRICES_FORM, .fields = price_fields,
                                .check = check_prices};

/* A value with ${NAME} in it. What the environment has a part in is no mistake of the file's, and
 * counts only when the model is to be called. */
typedef struct filling {
    pd_input in;
    pd_decoder later;
    char *text; /* NULL if a variable is not set */
} filling;

static void filling_cleanup(filling *f)
{
    free(f->text);
}

static bool fill(const pd_input *in, const char *key, pd_model *model, filling *f)
{
    *f = (filling){pd_input_member(in, key), *in->decoder};
    f->later.mistakes = model->lacks;
    PD_AUTO(pd_strings) unset = {0};
    char *text = NULL;
    bool good = pd_expand(&f->in, &text, &model->secrets, &unset);
    f->text = text;
    if (!good) {
        return false;
    }
    bool is_empty = f->text[0] == '\0';
    if (strstr(f->in.node->text, "${") != NULL) {
        f->in.decoder = &f->later;
    }
    for (size_t i = 0; i < unset.count; i++) {
        pd_refuse(&f->in, "%.60s is not set; %s", unset.items[i], pd_how_to_set(in));
    }
    if (unset.count == 0 && is_empty) {
        pd_refuse(&f->in, "it comes out empty; give its variable a value%s",
                  strcmp(key, "key") == 0 ? ", or leave \"key\" out if the server takes none" : "");
    }
    if (unset.count > 0 || is_empty) {
        free(PD_TAKE(f->text));
    }
    return true;
}

/* Returns whether the file is still good. */
static bool note_fault(const filling *f, const char *fault)
{
    return fault == NULL || pd_refuse(&f->in, "%s", fault) || f->in.decoder == &f->later;
}

static bool read_url(const pd_input *in, pd_model *model)
{
    const char *fault = pd_model_url_secret_fault(model->url_written);
    if (fault != NULL) {
        pd_input url = pd_input_member(in, "url");
        return pd_refuse(&url, "%s", fault);
    }
    PD_AUTO(filling) url = {0};
    if (!fill(in, "url", model, &url)) {
        return false;
    }
    fault = url.text != NULL ? pd_model_url_settle(url.text, model->api) : NULL;
    pd_error err;
    model->walls = in->decoder->walls;
    if (url.text != NULL && fault == NULL &&
        pd_walls_check_url(model->walls, url.text, &err) != PD_OK) {
        fault = err.message;
    }
    model->url = fault == NULL ? PD_TAKE(url.text) : NULL;
    return note_fault(&url, fault);
}

/* As a shell, Windows or another tool's settings would name it. */
static bool names_a_variable(const char *key)
{
    bool has_mark = key[0] == '$' || key[0] == '%';
    const char *rest = key + has_mark + strspn(key + has_mark, CAPITALS);
    if (has_mark && strcmp(rest, key[0] == '%' ? "%" : "") == 0) {
        return true;
    }
    return (*rest == '\0' && (pd_ends_with(key, "_KEY") || pd_ends_with(key, "_TOKEN"))) ||
           pd_starts_with(key, "os.environ") || pd_starts_with(key, "$env:");
}

static const char *key_fault(const char *key)
{
    if (names_a_variable(key)) {
        return "this is a variable's name, and would be sent as it stands; write \"${NAME}\"";
    }
    if (strpbrk(key, "\r\n") != NULL) {
        return "it holds a line break, which no header can carry; take that out";
    }
    if (pd_starts_with(key, "Bearer ")) {
        return "it starts with \"Bearer\"; give the key alone";
    }
    return pd_is_visible_ascii(key)
               ? NULL
               : "it holds a space, or a character that is not plain ASCII; copy it afresh";
}

/* Anything but one ${NAME} may have the key, or a part of it, in the file. */
static void hide_written_key(pd_model *model)
{
    const char *text = model->key_written;
    if (!pd_starts_with(text, "${") || strcmp(text + strcspn(text, ":}"), "}") != 0) {
        free(model->key_written);
        model->key_written = pd_strdup("***");
    }
}

static bool read_key(const pd_input *in, pd_model *model)
{
    if (model->key_written == NULL) {
        return model->url == NULL || !pd_model_url_needs_key(model->url) ||
               pd_refuse(in, "this server takes no call without a key; add key: \"${NAME}\"");
    }
    hide_written_key(model);
    PD_AUTO(filling) key = {0};
    if (!fill(in, "key", model, &key)) {
        return false;
    }
    const char *fault = key.text != NULL ? key_fault(key.text) : NULL;
    model->key = fault == NULL ? PD_TAKE(key.text) : NULL;
    if (model->key != NULL && !pd_strings_has(&model->secrets, model->key)) {
        pd_strings_add(&model->secrets, model->key);
    }
    return note_fault(&key, fault);
}

static bool check_model(const pd_input *in, void *value)
{
    bool good = read_url(in, value);
    return read_key(in, value) && good;
}

static bool check_model_name(const pd_input *in, void *value)
{
    const char *name = *(char **)value;
    if (strstr(name, "${") != NULL) {
        return pd_refuse(in, "${NAME} works only in \"url\" and \"key\"; write the name itself");
    }
    if (pd_starts_with(name, " ") || pd_ends_with(name, " ")) {
        return pd_refuse(in, "it starts or ends with a space; take that out");
    }
    return strpbrk(name, "\r\n") == NULL ||
           pd_refuse(in, "it holds a line break; write it on one line");
}

static const pd_choice apis[] = {
    [PD_API_OPENAI] = {"openai"},
    [PD_API_ANTHROPIC] = {"anthropic"},
    {0},
};
static const pd_type api = {&pd_enum_kind, "openai or anthropic", .choices = apis};
static const pd_type url = {
    &pd_text_kind, "a base URL, such as https://api.openai.com/v1 or https://api.anthropic.com",
    .most = 4096};
static const pd_type name = {&pd_text_kind, "the name that the server knows the model by",
                             .most = 1024, .check = check_model_name};
static const pd_type key = {&pd_text_kind, "\"${NAME}\", or no \"key\" if the server takes none",
                            .most = 16384};
static const pd_type patience = {&pd_duration_kind, "a time, such as 10m", .least = 1,
                                 .most = 365 * DAY_MS};
static const pd_field model_fields[] = {
    {"api", "The API that its server speaks.", &api, offsetof(pd_model, api), .required = true,
     .synonyms = "provider type"},
    {"url", "The base URL: with /v1 for openai, and without it for anthropic.", &url,
     offsetof(pd_model, url_written), .required = true,
     .synonyms = "base_url api_base base endpoint host"},
    {"name", "The name that its server knows it by.", &name, offsetof(pd_model, name),
     .required = true, .synonyms = "model model_name id"},
    {"key", "The server's key, which never enters a sandbox. Without it: none is sent.", &key,
     offsetof(pd_model, key_written), .synonyms = "api_key apikey token secret"},
    {"usd_per_mtok", "Its prices, in dollars for a million tokens.", &pd_prices_type,
     offsetof(pd_model, prices), .synonyms = "price prices pricing cost"},
    {"patience", "How long a call waits for a server that is busy or away.", &patience,
     offsetof(pd_model, patience_ms), "10m", .synonyms = "timeout wait"},
    {0},
};
static const pd_type model = {&pd_record_kind, PD_MODEL_FORM, .fields = model_fields,
                              .check = check_model};

/* In "key:VALUE" all is one word to YAML, which a record's messages would quote. */
static bool check_spacing(const pd_input *in)
{
    if (in->node->kind != PD_NODE_MAP) {
        return pd_refuse(in, "a model is a map; write " PD_MODEL_FORM);
    }
    bool good = true;
    for (size_t i = 0; i < in->node->count; i++) {
        pd_input word = pd_input_child(in, NULL, NULL, in->node->entries[i].key);
        if (strpbrk(word.node->text, ":= ") != NULL) {
            good =
                pd_refuse(&word, "this is not KEY: VALUE; put a colon and a space after the key");
        }
    }
    return good;
}

static bool decode_model(const pd_input *in, const pd_entry *written, pd_model *out)
{
    pd_input label = pd_input_child(in, NULL, NULL, written->key);
    out->lacks = pd_alloc(sizeof *out->lacks);
    out->label = pd_strdup(written->key->text);
    pd_input value = pd_input_child(in, out->label, &model, written->value);
    return pd_check_name(&label, &out->label) && check_spacing(&value) && pd_decode(&value, out);
}

bool pd_is_lone_model(const pd_node *map)
{
    for (const pd_field *f = model_fields; f->about != NULL; f++) {
        const pd_node *value = pd_node_get(map, f->name);
        if (value != NULL && value->kind == PD_NODE_SCALAR) {
            return true;
        }
    }
    return false;
}

static bool decode_models(const pd_input *in, void *out)
{
    if (in->node->kind != PD_NODE_MAP) {
        return pd_refuse_form(in);
    }
    if (pd_is_lone_model(in->node)) {
        return pd_refuse(in, "each model goes under a label, by which agents name it; write %s",
                         in->type->expected);
    }
    if (in->node->count > MODELS_MAX) {
        return pd_refuse(in, "more than %d models; split the job", MODELS_MAX);
    }
    pd_models *models = out;
    *models = (pd_models){pd_alloc(in->node->count * sizeof(pd_model)), in->node->count};
    bool good = true;
    for (size_t i = 0; i < models->count; i++) {
        good = decode_model(in, &in->node->entries[i], &models->items[i]) && good;
    }
    return good;
}

json_t *pd_model_to_json(const pd_model *m)
{
    const pd_model_prices *p = &m->prices;
    return json_pack("{ss so so so*}", "api", apis[m->api].name, "url",
                     pd_json_text(m->url_written), "name", pd_json_text(m->name), "usd_per_mtok",
                     p->known
                         ? json_pack("{sf sf sf sf}", "input", p->input, "output", p->output,
                                     "cache_read", p->cache_read, "cache_write", p->cache_write)
                         : NULL);
}

static json_t *encode_models(const pd_type *type, const void *value, const char *folder)
{
    const pd_models *models = value;
    json_t *map = json_object();
    for (size_t i = 0; i < models->count; i++) {
        /* A record leaves out a number that is 0, but a price may be. */
        json_t *one = pd_schema_encode(type->item, &models->items[i], folder);
        json_object_update_new(one, pd_model_to_json(&models->items[i]));
        json_object_set_new(map, models->items[i].label, one);
    }
    return map;
}

static json_t *describe_models(const pd_type *type)
{
    return json_pack("{ss so}", "type", "object", "additionalProperties",
                     type->item->kind->describe(type->item));
}

static void release_models(const pd_type *type, void *value)
{
    pd_models *models = value;
    for (size_t i = 0; i < models->count; i++) {
        pd_model *m = &models->items[i];
        pd_schema_release(type->item, m);
        free(m->label);
        free(m->url);
        free(m->key);
        pd_strings_cleanup(&m->secrets);
        pd_mistakes_cleanup(m->lacks);
        free(m->lacks);
    }
    free(models->items);
}

static const pd_kind models_kind = {decode_models, encode_models, describe_models, release_models};
const pd_type pd_models_type = {&models_kind, "{LABEL: " PD_MODEL_FORM "}", .may_be_blank = true,
                                .item = &model};

const pd_model *pd_models_find(const pd_models *models, const char *label)
{
    for (size_t i = 0; label != NULL && i < models->count; i++) {
        if (strcmp(models->items[i].label, label) == 0) {
            return &models->items[i];
        }
    }
    return NULL;
}
