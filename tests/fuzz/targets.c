/* The build defines FUZZ_TARGETS as TARGET(NAME) for each targets/NAME.c. */
#include "tests/fuzz/fuzz.h"

#define TARGET(name) extern const fuzz_part fuzz_##name[];
FUZZ_TARGETS
#undef TARGET

#define TARGET(name) {#name, fuzz_##name},
static const fuzz_target targets[] = {FUZZ_TARGETS};

const fuzz_target *fuzz_target_find(const char *name)
{
    for (size_t i = 0; i < PD_COUNT(targets); i++) {
        if (strcmp(targets[i].name, name) == 0) {
            return &targets[i];
        }
    }
    return NULL;
}
