project(
  'evenkeel',
  'c',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments('-D_GNU_SOURCE', language: 'c')

libraries = [
  dependency('libcjson'),
  dependency('libcrypto'),
  dependency('libcurl', version: '>= 7.77'),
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
  'src/base/error.c',
  'src/base/file.c',
  'src/base/hash.c',
  'src/base/json.c',
  'src/base/json_text.c',
  'src/base/list.c',
  'src/base/log.c',
  'src/base/map.c',
  'src/base/memory.c',
  'src/base/pointer.c',
  'src/base/text.c',
  'src/base/yaml.c',
  'src/base/yaml_scalar.c',

  'src/kube/api_error.c',
  'src/kube/client.c',
  'src/kube/config.c',
  'src/kube/credentials.c',
  'src/kube/discovery.c',
  'src/kube/endpoint.c',
  'src/kube/events.c',
  'src/kube/informer.c',
  'src/kube/loop.c',
  'src/kube/managed_fields.c',
  'src/kube/request.c',
  'src/kube/resource.c',
  'src/kube/transport.c',
  'src/kube/watcher.c',

  'src/runtime/controller.c',
  'src/runtime/limiter.c',
  'src/runtime/schedule.c',
  'src/runtime/workqueue.c',

  'src/payload/actions.c',
  'src/payload/builder.c',
  'src/payload/health.c',
  'src/payload/key.c',
  'src/payload/kinds.c',
  'src/payload/manifest.c',
  'src/payload/marks.c',
  'src/payload/normalize.c',
  'src/payload/observation.c',
  'src/payload/revision.c',
  'src/payload/revision_codec.c',

  'src/apply/apply.c',
  'src/apply/explain.c',
  'src/apply/inspect.c',
  'src/apply/operation.c',
  'src/apply/ownership.c',
  'src/apply/remedy.c',
  'src/apply/yield.c',

  'src/stack/blobs.c',
  'src/stack/claim.c',
  'src/stack/conditions.c',
  'src/stack/cure.c',
  'src/stack/execute.c',
  'src/stack/fate.c',
  'src/stack/finalize.c',
  'src/stack/grants.c',
  'src/stack/history.c',
  'src/stack/inbox.c',
  'src/stack/ledger.c',
  'src/stack/ledger_codec.c',
  'src/stack/model.c',
  'src/stack/observe.c',
  'src/stack/operator.c',
  'src/stack/plan.c',
  'src/stack/plan_actions.c',
  'src/stack/plan_health.c',
  'src/stack/plan_job.c',
  'src/stack/plan_object.c',
  'src/stack/plan_removal.c',
  'src/stack/preflight.c',
  'src/stack/reconcile.c',
  'src/stack/record.c',
  'src/stack/report.c',
  'src/stack/resolve.c',
  'src/stack/source.c',
  'src/stack/spec.c',
  'src/stack/stack.c',
  'src/stack/status.c',
  'src/stack/store.c',
  'src/stack/tracked.c',
  'src/stack/transition.c',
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

executable('evenkeel', 'src/cmd/evenkeel/main.c', c_args: strict, dependencies: core, install: true)

if get_option('tests')
  subdir('test/unit')
  subdir('test/e2e')
endif
