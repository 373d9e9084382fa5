# shellcheck shell=bash
# The linters and formatters.

PAGE=api/web/page
BIOME=$ROOT/build/biome
BIOME_PIN=biome=2.4.10

# Sets C_FILES, PYTHON_FILES, PAGE_FILES and SHELL_FILES from the named files and folders, or from
# all of ours. TYPED_FILES are the Python files that are not tests.
find_sources() {
    local file
    C_FILES=() PYTHON_FILES=() TYPED_FILES=() PAGE_FILES=() SHELL_FILES=()
    for file in "$@"; do
        [[ -e $file ]] || die "no such file: $file (paths start from $ROOT)"
    done
    while IFS= read -r -d '' file; do
        case ${file#./} in
        *.[ch]) C_FILES+=("$file") ;;
        tests/*.py | "$ROOT"/tests/*.py) PYTHON_FILES+=("$file") ;;
        *.py) PYTHON_FILES+=("$file") TYPED_FILES+=("$file") ;;
        "$PAGE"/* | "$ROOT/$PAGE"/*) PAGE_FILES+=("$file") ;;
        *.sh | *.bash | dev | .ci/run) SHELL_FILES+=("$file") ;;
        esac
    done < <(find "${@:-.}" \( -path ./build -o -path ./paddock-runs -o -name .git \
        -o -path './configs/agents/*/bundle' \) -prune -o -type f -print0)
}

lint_python() {
    local status=0
    "$VENV/bin/ruff" check -q "$@" || status=1
    "$VENV/bin/ruff" format -q --diff "$@" || status=1
    return "$status"
}

# The package as a whole. The rest one at a time, since several are programs called main.py.
lint_types() {
    local file status=0 units
    mapfile -t units < <(printf '%s\n' "$@" | sed 's|\(api/python/paddock\)/.*|\1|' | sort -u)
    for file in "${units[@]}"; do
        "$VENV/bin/mypy" --strict --python-version 3.11 --cache-dir build/mypy \
            --no-error-summary "$file" || status=1
    done
    return "$status"
}

# Debian's ESLint is older than the page's JavaScript, so the linter comes from conda-forge.
# Where there is no micromamba it is left out, except under CI.
biome_check() {
    if [[ ! -f $BIOME/pins || $(<"$BIOME/pins") != "$BIOME_PIN" ]]; then
        if ! have micromamba >/dev/null; then
            say "Biome, the page's linter, comes from conda-forge: put micromamba on your PATH"
            [[ ${CI-} != true ]]
            return
        fi
        say "installing in build/biome: $BIOME_PIN"
        rm -rf -- "$BIOME" # of a link, only the link
        micromamba create -q -y -p "$BIOME" -c conda-forge "$BIOME_PIN" >&2 || return 1
        echo "$BIOME_PIN" >"$BIOME/pins"
    fi
    (cd "$PAGE" && "$BIOME/bin/biome" check "$@" .)
}

lint() {
    find_sources "$@"
    if ((${#C_FILES[@]} > 0)); then
        part clang-format clang-format --dry-run --Werror "${C_FILES[@]}" || true
        part clang-tidy "$VENV/bin/python" scripts/tidy.py build/test "${C_FILES[@]}" || true
    fi
    if ((${#PYTHON_FILES[@]} > 0)); then
        part ruff lint_python "${PYTHON_FILES[@]}" || true
    fi
    if ((${#TYPED_FILES[@]} > 0)); then
        part mypy lint_types "${TYPED_FILES[@]}" || true
    fi
    if ((${#PAGE_FILES[@]} > 0)); then
        part biome biome_check --error-on-warnings || true
        part tsc tsc --project "$PAGE" || true
    fi
    if ((${#SHELL_FILES[@]} > 0)); then
        part shellcheck shellcheck --external-sources "${SHELL_FILES[@]}" || true
    fi
}

format() {
    find_sources .
    clang-format -i "${C_FILES[@]}"
    "$VENV/bin/ruff" check -q --select I --fix "${PYTHON_FILES[@]}"
    "$VENV/bin/ruff" format -q "${PYTHON_FILES[@]}"
    biome_check --write --linter-enabled=false
}
