# shellcheck shell=bash
# Finds and installs the system packages and Python tools that a command of ./dev needs.

VENV=$ROOT/build/venv

# The groups that need it, the Debian package, and a command that succeeds if it is there already.
# Asking for the thing itself, not the package, accepts a tool from anywhere, on any distribution.
PACKAGES='
build        gcc             have cc
build        libc6-dev       have_library libc.a
build        cmake           have cmake
build        ninja-build     have ninja
build        pkg-config      have pkg-config
build        esbuild         have esbuild
build        libarchive-dev  have_library libarchive.a
build        libcurl4-openssl-dev have_module libcurl
build        libdeflate-dev  have_module libdeflate
build        libexpat1-dev   have_module expat
build        libgit2-dev     have_module libgit2
build        libjansson-dev  have_module jansson
build        libmicrohttpd-dev have_module libmicrohttpd
build        libsqlite3-dev  have_module sqlite3
build        libssl-dev      have_module libcrypto
build        libyaml-dev     have_module yaml-0.1
build        node-diff       have_node_module diff
build        node-highlight.js have_node_module highlight.js
build        zlib1g-dev      have_library libz.a
run          bubblewrap      have bwrap
lint,format  clang-format    have clang-format
lint         clang-tidy      have clang-tidy
lint         node-typescript have tsc
lint         shellcheck      have shellcheck
lint,test    libcmocka-dev   have_module cmocka
python       python3-venv    python3 -c __import__("ensurepip")
engine       docker.io       have_engine
engine       docker-cli      have_docker_client
test,bench   busybox-static  have_static busybox
test,bench   git             have git
test         apache2-utils   have htpasswd
test         btrfs-progs     have /sbin/mkfs.btrfs
test         curl            have curl
test         docker-registry have docker-registry
test,deb     dpkg-dev        have dpkg-source
test         jq              have jq
test         man-db          have man
test,cluster openssl         have openssl
test         patch           have patch
test         zsh             have zsh
release      lintian         have lintian
fuzz         clang           have clang
fuzz         libclang-rt-dev have_libfuzzer
browser      chromium        have chromium
podman       podman          have podman
podman       uidmap          have newuidmap
cluster      containerd      have_system containerd
cluster,podman containernetworking-plugins have /usr/lib/cni/bridge
cluster,release debootstrap  have_system debootstrap
cluster      iproute2        have_system ip
cluster      nftables        have_system nft
cluster      socat           have socat
'

have() {
    command -v "$1"
}

have_system() {
    PATH=$PATH:/usr/sbin:/sbin have "$1"
}

have_module() {
    pkg-config --exists "$1"
}

have_node_module() {
    [[ -e ${PADDOCK_NODE_MODULES:-/usr/share/nodejs}/$1 ]]
}

have_library() {
    [[ $(cc -print-file-name="$1") == /* ]]
}

have_static() {
    have "$1" && ! ldd "$(have "$1")"
}

# Any sign of an engine counts, since docker.io would replace it.
have_engine() {
    have docker || PATH=$PATH:/usr/sbin have dockerd || [[ -n ${DOCKER_HOST-} ]]
}

# The client is a package of its own from Debian 13 on. Before that it comes with docker.io.
have_docker_client() {
    have docker || ! apt-cache show docker-cli
}

# On Ubuntu 22.04 it is no package of its own, and comes with clang.
have_libfuzzer() {
    compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" || ! apt-cache show libclang-rt-dev
}

missing_packages() {
    local groups package check group
    while read -r groups package check; do
        read -ra check <<<"$check"
        for group in "$@"; do
            if [[ ,$groups, == *,$group,* ]]; then
                "${check[@]}" </dev/null &>/dev/null || echo "$package"
                break
            fi
        done
    done <<<"$PACKAGES"
}

# Installs what the named groups lack.
need_packages() {
    local missing sudo=()
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} > 0)) || return 0

    if ! have apt-get >/dev/null || ! have dpkg >/dev/null; then
        die "install your distribution's equivalents of these Debian packages: ${missing[*]}"
    fi
    if [[ $(id -u) != 0 ]]; then
        have sudo >/dev/null || die "packages are missing and there is no sudo;" \
            "ask an administrator to run: apt-get install ${missing[*]}"
        sudo=(sudo)
    fi
    say "installing${sudo[*]:+ through sudo}: ${missing[*]}"
    "${sudo[@]}" apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"

    # With fresh lists, apt may know more packages.
    mapfile -t missing < <(missing_packages "$@")
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-remove \
        --no-install-recommends "${missing[@]}" >&2 ||
        die "could not install them; as root, run: apt-get install ${missing[*]}"
}

need_venv() {
    if cmp -s tests/requirements.txt "$VENV/requirements.txt" && [[ -x $VENV/bin/python ]]; then
        return
    fi
    say "installing the Python tools of tests/requirements.txt in build/venv"
    # If it is a link, --clear would empty the folder that it leads to, and then fail.
    [[ ! -L $VENV ]] || rm -- "$VENV"
    python3 -m venv --clear "$VENV"
    "$VENV/bin/python" -m pip install -q --disable-pip-version-check --no-deps --no-compile \
        -r tests/requirements.txt >&2
    cp tests/requirements.txt "$VENV/requirements.txt"
}

# Puts the Python package, and Monty with it, where build/paddock looks for them.
PACKAGE_VENV=$ROOT/build/python
need_python_package() {
    local pip=("$PACKAGE_VENV/bin/python3" -m pip install -q --disable-pip-version-check) stamp
    stamp=$(find pyproject.toml tests/requirements.txt api/python sandbox/backends/monty/bridge.py \
        -name __pycache__ -prune -o -type f -exec sha256sum {} + | sort | sha256sum)
    if [[ -x ${pip[0]} && -f $PACKAGE_VENV/stamp && $(<"$PACKAGE_VENV/stamp") == "$stamp" ]]; then
        return
    fi
    say "installing the Python package in build/python"
    { [[ -x ${pip[0]} ]] || python3 -m venv --clear "$PACKAGE_VENV" >&2; } &&
        "${pip[@]}" --retries 1 -c tests/requirements.txt . >&2 &&
        echo "$stamp" >"$PACKAGE_VENV/stamp"
}

# Fetches, and does not install, the oldest bubblewrap that apt offers. A heavy test runs on it.
need_old_bubblewrap() {
    local folder=build/old-bubblewrap version
    if compgen -G "$folder/*.deb" >/dev/null || ! have apt-cache >/dev/null; then
        return
    fi
    version=$(apt-cache madison bubblewrap | awk '/Packages/ { last = $3 } END { print last }') ||
        say "apt cannot list the versions of bubblewrap, so the test of an old one is skipped"
    [[ -n $version ]] || return 0
    say "fetching bubblewrap $version into $folder"
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq "bubblewrap=$version" >&2) ||
        say "could not fetch it, so the test of an old bubblewrap is skipped"
}
