# shellcheck shell=bash
# Runs the targets of tests/fuzz/.

FUZZED=build/fuzz

# What it learns stays in $FUZZED/corpus/ for the next run. Some targets write files for each input,
# so they get a folder in memory. libFuzzer exits without removing that.
run_fuzzer() {
    local name=$1 seconds=$2 parent=/dev/shm scratch status=0 words=()
    [[ -w $parent ]] || parent=${TMPDIR:-/tmp}
    [[ ! -f tests/fuzz/words/$name.dict ]] || words=("-dict=tests/fuzz/words/$name.dict")
    mkdir -p "$FUZZED/corpus/$name" "$FUZZED/findings" || return
    scratch=$(mktemp -d "$parent/paddock-fuzz-XXXXXX") || return
    TMPDIR=$scratch PADDOCK_FUZZ_TARGET=$name "$FUZZED/fuzz" "-max_total_time=$seconds" \
        -max_len=4096 -timeout=30 -entropic_scale_per_exec_time=1 \
        -verbosity=0 -print_funcs=0 -print_final_stats=1 \
        "-artifact_prefix=$FUZZED/findings/$name-" "${words[@]}" \
        "$FUZZED/corpus/$name" "tests/fuzz/corpus/$name" || status=1
    rm -rf -- "$scratch"
    return "$status"
}

command_fuzz() {
    local seconds=60 names=() all=(tests/fuzz/targets/*.c) name
    all=("${all[@]##*/}")
    all=("${all[@]%.c}")
    while (($# > 0)); do
        if [[ $1 == --seconds ]]; then
            [[ ${2-} =~ ^[1-9][0-9]{0,7}$ ]] || bad_usage "--seconds takes a whole number above 0"
            seconds=$2
            shift
        else
            [[ -f tests/fuzz/targets/$1.c ]] || bad_usage "no target \"$1\"; there are: ${all[*]}"
            names+=("$1")
        fi
        shift
    done
    ((${#names[@]} > 0)) || names=("${all[@]}")
    need_packages build fuzz
    compile fuzz >&2
    for name in "${names[@]}"; do
        part "$name" run_fuzzer "$name" "$seconds" || true
    done
    verdict
}
