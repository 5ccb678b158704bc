project(
  'evenkeel',
  'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments('-D_GNU_SOURCE', language: 'c')

libraries = [
  dependency('libcjson'),
  dependency('libcrypto'),
  dependency('libcurl', version: '>= 7.77'),
  dependency('libnats'),
  dependency('libssl'),
  dependency('libwebsockets'),
  dependency('threads'),
  dependency('yaml-0.1'),
  dependency('zlib'),
  meson.get_compiler('c').find_library('m'),
]
headers = include_directories('include')
strict = ['-Wconversion', '-Wshadow', '-Wformat=2', '-Wmissing-prototypes']

# A folder includes only from itself and from those above it.
sources = files(
  'src/base/buffer.c',
  'src/base/clock.c',
  'src/base/codec.c',
  'src/base/command.c',
  'src/base/error.c',
  'src/base/file.c',
  'src/base/hash.c',
  'src/base/json.c',
  'src/base/json_text.c',
  'src/base/list.c',
  'src/base/lock.c',
  'src/base/log.c',
  'src/base/map.c',
  'src/base/memory.c',
  'src/base/metrics.c',
  'src/base/pointer.c',
  'src/base/text.c',
  'src/base/thread.c',
  'src/base/url.c',
  'src/base/websockets.c',
  'src/base/yaml.c',
  'src/base/yaml_scalar.c',
  'src/base/yaml_text.c',

  'src/kube/access.c',
  'src/kube/api_error.c',
  'src/kube/call.c',
  'src/kube/capabilities.c',
  'src/kube/client.c',
  'src/kube/cluster.c',
  'src/kube/config.c',
  'src/kube/credentials.c',
  'src/kube/discovery.c',
  'src/kube/endpoint.c',
  'src/kube/events.c',
  'src/kube/exec.c',
  'src/kube/exec_stream.c',
  'src/kube/informer.c',
  'src/kube/lease.c',
  'src/kube/loop.c',
  'src/kube/managed_fields.c',
  'src/kube/request.c',
  'src/kube/resource.c',
  'src/kube/selector.c',
  'src/kube/transport.c',
  'src/kube/watch_stream.c',
  'src/kube/watcher.c',
  'src/kube/window.c',

  'src/runtime/controller.c',
  'src/runtime/limiter.c',
  'src/runtime/owned.c',
  'src/runtime/pool.c',
  'src/runtime/schedule.c',
  'src/runtime/server.c',
  'src/runtime/workqueue.c',

  'src/payload/actions.c',
  'src/payload/builder.c',
  'src/payload/check.c',
  'src/payload/generated.c',
  'src/payload/health.c',
  'src/payload/key.c',
  'src/payload/kinds.c',
  'src/payload/manifest.c',
  'src/payload/marks.c',
  'src/payload/normalize.c',
  'src/payload/observation.c',
  'src/payload/revision.c',
  'src/state/revision_codec.c',
  'src/payload/weight.c',

  'src/apply/apply.c',
  'src/apply/explain.c',
  'src/apply/inspect.c',
  'src/apply/operation.c',
  'src/apply/ownership.c',
  'src/apply/probe.c',
  'src/apply/remedy.c',
  'src/apply/yield.c',

  'src/task/child.c',
  'src/task/cache.c',
  'src/task/dispatch.c',
  'src/task/nats.c',
  'src/task/message.c',
  'src/task/transfer.c',

  'src/source/assemble.c',
  'src/state/blobs.c',
  'src/source/build.c',
  'src/controller/stack/checks.c',
  'src/plan/claim.c',
  'src/plan/conditions.c',
  'src/plan/cure.c',
  'src/controller/stack/execute.c',
  'src/plan/prune.c',
  'src/controller/stack/finalize.c',
  'src/controller/stack/focus.c',
  'src/source/freshness.c',
  'src/plan/grants.c',
  'src/plan/history.c',
  'src/controller/stack/inbox.c',
  'src/plan/ledger.c',
  'src/state/ledger_codec.c',
  'src/controller/stack/metrics.c',
  'src/plan/model.c',
  'src/controller/stack/observe.c',
  'src/controller/stack/operator.c',
  'src/source/tasks.c',
  'src/plan/plan.c',
  'src/plan/plan_actions.c',
  'src/plan/plan_checks.c',
  'src/plan/plan_health.c',
  'src/plan/plan_job.c',
  'src/plan/plan_object.c',
  'src/plan/plan_removal.c',
  'src/plan/polls.c',
  'src/plan/preflight.c',
  'src/controller/stack/pass.c',
  'src/plan/record.c',
  'src/controller/stack/report.c',
  'src/source/resolve.c',
  'src/source/source.c',
  'src/api/spec.c',
  'src/controller/stack/stack.c',
  'src/plan/status.c',
  'src/state/store.c',
  'src/controller/stack/target.c',
  'src/plan/tracked.c',
  'src/plan/transition.c',

  'src/controller/stackset/member.c',
  'src/controller/stackset/members.c',
  'src/controller/stackset/operator.c',
  'src/controller/stackset/reconcile.c',
  'src/controller/stackset/rollout.c',
  'src/controller/stackset/status.c',
  'src/controller/stackset/template.c',
)

core = declare_dependency(
  link_with: static_library(
    'evenkeel-core',
    sources,
    c_args: strict,
    include_directories: headers,
    dependencies: libraries,
  ),
  include_directories: headers,
  dependencies: libraries,
)

executable(
  'evenkeel',
  'src/cmd/evenkeel/main.c',
  'src/cmd/evenkeel/process.c',
  c_args: strict,
  dependencies: core,
  install: true,
)

# Apart, so that the operator links neither libarchive nor any code that opens an archive.
render_sources = files(
  'src/render/address.c',
  'src/render/confine.c',
  'src/render/fetch.c',
  'src/render/fetch_chart.c',
  'src/render/fetch_git.c',
  'src/render/fetch_oci.c',
  'src/render/git.c',
  'src/render/helm.c',
  'src/render/task.c',
  'src/render/kustomize.c',
  'src/render/objects.c',
  'src/render/registry.c',
  'src/render/render.c',
  'src/render/secrecy.c',
  'src/render/semver.c',
  'src/render/tool.c',
  'src/render/tree.c',
  'src/render/web.c',
  'src/render/worker.c',
)
render_libraries = [core, dependency('libarchive'), dependency('libseccomp')]
render = declare_dependency(
  link_with: static_library(
    'evenkeel-render',
    render_sources,
    c_args: strict,
    dependencies: render_libraries,
  ),
  dependencies: render_libraries,
)

executable(
  'evenkeel-render',
  'src/cmd/evenkeel-render/main.c',
  c_args: strict,
  dependencies: render,
  install: true,
)

plugin_sources = files(
  'src/plugin/apply.c',
  'src/plugin/bundle.c',
  'src/plugin/commands.c',
  'src/plugin/complete.c',
  'src/plugin/controls.c',
  'src/plugin/diff.c',
  'src/plugin/follow.c',
  'src/plugin/invocation.c',
  'src/plugin/outcome.c',
  'src/plugin/outline.c',
  'src/plugin/screen.c',
  'src/plugin/session.c',
  'src/inspect/view.c',
)
plugin = static_library('evenkeel-plugin', plugin_sources, c_args: strict, dependencies: render)

foreach name : ['kubectl-evenkeel', 'kubectl_complete-evenkeel']
  executable(
    name,
    'src/cmd/kubectl-evenkeel/main.c',
    c_args: strict,
    link_with: plugin,
    dependencies: render,
    install: true,
  )
endforeach
install_man('docs/kubectl-evenkeel.1')

executable('floor', 'test/bench/floor.c', dependencies: core, build_by_default: get_option('tests'))

if get_option('tests')
  subdir('test/unit')
  subdir('test/e2e')
endif
if get_option('tests') or get_option('fuzz')
  subdir('test/fuzz')
endif
