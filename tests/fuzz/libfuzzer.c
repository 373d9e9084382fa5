/* The fuzzer. One program has all the targets, and PADDOCK_FUZZ_TARGET names the one to run. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const fuzz_target *target;
    if (target == NULL) {
        const char *name = getenv("PADDOCK_FUZZ_TARGET");
        target = name != NULL ? fuzz_target_find(name) : NULL;
        if (target == NULL) {
            fuzz_fail(__FILE__, __LINE__, "PADDOCK_FUZZ_TARGET names no target", "use ./dev fuzz");
        }
    }
    fuzz_target_run(target, (pd_span){(const char *)data, size});
    return 0;
}
