/* What the files that read a job's models share. */
#ifndef PD_TASKS_MODEL_PARTS_H
#define PD_TASKS_MODEL_PARTS_H

#include "tasks/model.h"
#include "tasks/reading.h"

#define PD_MODEL_FORM "{api: openai or anthropic, url: URL, name: NAME, key: \"${NAME}\"}"
#define PD_PRICES_FORM "{input: DOLLARS, output: DOLLARS}"

/* model.c */
extern const pd_type pd_models_type;       /* pd_models */
extern const pd_type pd_prices_type;       /* pd_model_prices */
bool pd_is_lone_model(const pd_node *map); /* it is one model, where a map of them is wanted */

/* model_use.c */
extern const pd_type pd_model_label_type; /* char *: one of the job's models */
extern const pd_type pd_budget_type;      /* the pd_budget of a pd_job that has its agents */

/* model_url.c. A fault is "what; the likely fix", or NULL for none. */

/* Cuts a URL down to the form of pd_model's. */
const char *pd_model_url_settle(char *url, pd_model_api api);

/* Only the faults that could put a secret in it. It may still have its ${NAME}. */
const char *pd_model_url_secret_fault(const char *url);

bool pd_model_url_needs_key(const char *url); /* it is known to take no call without one */
bool pd_is_visible_ascii(const char *text);

#endif
