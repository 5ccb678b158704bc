# shellcheck shell=bash
# What the scripts in hack/ have in common. Source it; do not run it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${EVENKEEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel}
CACHE+=${EVENKEEL_KUBERNETES:+-$EVENKEEL_KUBERNETES}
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

build_tests() {
    build build-test -Dtests=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1
}

# The name under which the manifests expect the image.
image_name() {
    awk '$1 == "image:" { print $2; exit }' "$ROOT/manifests/operator.yaml"
}

# pack_image FOLDER NAME ARCHIVE USER [ENTRYPOINT]...
# One layer, in the format of `docker save`. The same files give the same bytes.
pack_image() {
    local parts steady=(--sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner)
    parts=$(mktemp -d)
    tar -C "$1" "${steady[@]}" -cf "$parts/layer.tar" .
    gzip -n -4 <"$parts/layer.tar" >"$parts/layer"
    jq -n --arg id "sha256:$(sha256sum <"$parts/layer.tar" | cut -c -64)" --arg user "$4" \
        --arg architecture "$(dpkg --print-architecture)" \
        '{os: "linux", $architecture, rootfs: {type: "layers", diff_ids: [$id]},
          config: {User: $user, Env: ["PATH=/usr/bin:/bin"], Entrypoint: $ARGS.positional}}' \
        --args -- "${@:5}" >"$parts/config.json"
    jq -n --arg name "$2" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer"]}]' \
        >"$parts/manifest.json"
    tar -C "$parts" "${steady[@]}" -cf "$3.new" manifest.json config.json layer
    mv "$3.new" "$3"
    rm -r "$parts"
}

# A real node needs root and cgroup v1.
can_run_node() {
    ((EUID == 0)) && [[ ! -e /sys/fs/cgroup/cgroup.controllers ]]
}

# Payloads with webhooks make the API server dial Service addresses. With only loopback around it,
# those calls cannot reach anything real.
exec_isolated() {
    local isolate=(unshare --net)
    ((EUID == 0)) || isolate+=(--map-root-user)
    if "${isolate[@]}" true 2>/dev/null; then
        exec "${isolate[@]}" "$ROOT/hack/with-loopback" env EVENKEEL_ISOLATED=1 "$@"
    fi
    exec "$@"
}
