# shellcheck shell=bash
# What the scripts in hack/ have in common. Source it; do not run it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${EVENKEEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel}
export PATH=$CACHE/bin:$PATH:/usr/sbin:/sbin

say() {
    printf '\n== %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}

# build DIRECTORY [MESON OPTION]...
build() {
    local directory=$ROOT/$1
    shift
    if [[ ! -f $directory/build.ninja ]]; then
        meson setup "$@" "$directory" "$ROOT"
    fi
    ninja -C "$directory"
}
