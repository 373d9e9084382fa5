#include "runner/model/purse.h"

#include "runner/shares/allowance.h"
#include "runner/store/spending.h"

static pd_status add_usd(void *usd, const pd_spending_row *row, pd_error *err)
{
    (void)err;
    *(double *)usd += row->spent.usd;
    return PD_OK;
}

pd_status pd_purse_open(pd_store *store, pd_budget budget, pd_purse **out, pd_error *err)
{
    double spent_usd = 0;
    if (store != NULL) {
        PD_TRY(pd_store_forfeit_holds(store, err));
        PD_TRY(pd_store_each_spending(store, &(pd_trial_query){0}, add_usd, &spent_usd, err));
    }
    *out = pd_alloc(sizeof **out);
    **out =
        (pd_purse){store, budget, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, spent_usd};
    return PD_OK;
}

void pd_purse_free(pd_purse *purse)
{
    if (purse != NULL) {
        pthread_cond_destroy(&purse->changed);
        pthread_mutex_destroy(&purse->lock);
        free(purse->over_quota);
        free(purse);
    }
}

bool pd_purse_is_spent(pd_purse *purse)
{
    pthread_mutex_lock(&purse->lock);
    double spent_usd = purse->spent_usd;
    pthread_mutex_unlock(&purse->lock);
    return pd_usd_reaches(spent_usd, purse->budget.usd);
}

void pd_purse_draw_on(pd_purse *purse, pd_tab *tab)
{
    purse->tab = tab;
}

const char *pd_purse_check_quota(pd_purse *purse, const pd_model *model)
{
    pd_error why;
    if (purse->tab != NULL && purse->over_quota == NULL &&
        pd_tab_check(purse->tab, model, &why) != PD_OK) {
        purse->over_quota = pd_strdup(why.message);
    }
    return purse->over_quota;
}

/* A quota that cannot be read is not taken on trust. */
void pd_purse_refresh_quota(pd_purse *purse)
{
    pd_error err;
    if (purse->tab != NULL && pd_tab_refresh(purse->tab, &err) != PD_OK) {
        pthread_mutex_lock(&purse->lock);
        if (purse->over_quota == NULL) {
            purse->over_quota = pd_strdup("the server cannot read the tenant's quota");
        }
        pthread_mutex_unlock(&purse->lock);
    }
}

const char *pd_purse_over_quota(pd_purse *purse, const pd_model *model)
{
    pd_purse_refresh_quota(purse);
    pthread_mutex_lock(&purse->lock);
    const char *why = pd_purse_check_quota(purse, model);
    pthread_mutex_unlock(&purse->lock);
    return why;
}

bool pd_purse_may_run_out(const pd_purse *purse)
{
    return pd_usd_reaches(purse->spent_usd + purse->held_usd, purse->budget.usd);
}
