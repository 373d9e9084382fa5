#!/usr/bin/env bash
# Packs an optimised build as a .deb for this machine's distribution, and prints its path.
#
# usage: deb.sh BUILD_FOLDER OUT_FOLDER
set -euo pipefail
shopt -s inherit_errexit
umask 022

die() {
    printf 'deb.sh: %s\n' "$*" >&2
    exit 1
}

(($# == 2)) || die "usage: deb.sh BUILD_FOLDER OUT_FOLDER"
SCRIPTS=$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")
BUILD=$(realpath -- "$1")
OUT=$(realpath -- "$2")
[[ -x $BUILD/paddock ]] || die "$1 has no program; run ./dev build"
command -v dpkg-shlibdeps >/dev/null || die "this takes Debian or Ubuntu, and the package dpkg-dev"

VERSION=$("$BUILD/paddock" --version)
VERSION=${VERSION#paddock }
MULTIARCH=$(dpkg-architecture --query DEB_HOST_MULTIARCH)
MAINTAINER="${DEBFULLNAME:-Paddock} <${DEBEMAIL:-nobody@paddock.invalid}>"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(date +%s)}

TREE=debian/paddock
DOC=$TREE/usr/share/doc/paddock

# The package that has a library here. Names vary: libcurl4 has become libcurl4t64.
owner_of() {
    local found
    found=$(dpkg-query --search "*/lib/$MULTIARCH/$1") || die "no installed package has $1"
    echo "${found%%:*}"
}

lay_out() {
    # To name the one component keeps install_manifest.txt as the user's own install left it.
    DESTDIR=$PWD/$TREE cmake --install "$BUILD" --prefix /usr --component Unspecified >/dev/null
    mapfile -t BINARIES < <(find "$TREE" -type f -name 'libpaddock.so.*')
    BINARIES+=("$TREE/usr/bin/paddock")
    strip --strip-unneeded --remove-section=.comment "${BINARIES[@]}"
    mv "$TREE"/usr/share/zsh/{site-functions,vendor-completions}
    gzip -9n "$TREE/usr/share/man/man1/paddock.1"
    install -D -m 644 "$SCRIPTS/debian/lintian-overrides" "$TREE/usr/share/lintian/overrides/paddock"
}

write_changelog() {
    cat >debian/changelog <<END
paddock ($VERSION) unstable; urgency=medium

  * Paddock $VERSION. Its changes are in the history of its repository.

 -- $MAINTAINER  $(date -R -u -d "@$SOURCE_DATE_EPOCH")
END
    gzip -9n <debian/changelog >"$DOC/changelog.gz"
}

# Ours, and then the notices of the packages whose code is inside the program.
write_copyright() {
    local package
    cat "$SCRIPTS/debian/copyright"
    for package in "$@"; do
        printf '\n\n======== %s ========\n\n' "$(dpkg-query -Wf '${Package} ${Version}' "$package")"
        cat "/usr/share/doc/$package/copyright"
    done
}

write_control() {
    local curl microhttpd sources
    # The program loads these two as it runs, so dpkg-shlibdeps cannot see them.
    curl=$(owner_of libcurl.so.4)
    microhttpd=$(owner_of libmicrohttpd.so.12)
    sources=$(dpkg-query -Wf '${source:Package} (= ${source:Version}), ' "$@")
    cp "$SCRIPTS/debian/control" debian/control
    mkdir "$TREE/DEBIAN"
    echo "libpaddock 0 paddock (>= $VERSION)" >"$TREE/DEBIAN/shlibs"
    echo "activate-noawait ldconfig" >"$TREE/DEBIAN/triggers"
    dpkg-shlibdeps "${BINARIES[@]}"
    dpkg-gencontrol -P"$TREE" -DMaintainer="$MAINTAINER" -V"paddock:Sources=${sources%, }" \
        -V"paddock:Loads=$curl (>= 7.81), $microhttpd (>= 0.9.75)"
    (cd "$TREE" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
}

WORK=$(mktemp -d)
trap 'rm -rf -- "$WORK"' EXIT
cd "$WORK"
INSIDE=(libc6-dev libarchive-dev zlib1g-dev node-highlight.js node-diff)
dpkg-query --show "${INSIDE[@]}" >/dev/null ||
    die "its copyright file is made from those of these packages: ${INSIDE[*]}"

lay_out
write_changelog
write_copyright "${INSIDE[@]}" >"$DOC/copyright"
write_control "${INSIDE[@]}"
DEB=$OUT/paddock_${VERSION}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$TREE" "$DEB" >/dev/null
echo "$DEB"
