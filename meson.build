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

# Each folder is a static library, and includes only from those before it. Its meson.build sets
# `sources`.
folders = [
  'base',
  'kube',
  'runtime',
  'payload',
  'apply',
  'api',
  'plan',
  'state',
  'task',
  'source',
  'controller',
  'render',
  'inspect',
  'plugin',
]

# The operator links none of these, and so neither libarchive nor any code that opens an archive.
outside_the_operator = ['render', 'inspect', 'plugin']
render_libraries = [dependency('libarchive'), dependency('libseccomp')]

core_archives = []
other_archives = []
foreach folder : folders
  subdir('src' / folder)
  archive = static_library(
    'evenkeel-' + folder,
    sources,
    c_args: strict,
    include_directories: headers,
    dependencies: libraries + (folder == 'render' ? render_libraries : []),
  )
  if folder in outside_the_operator
    other_archives += archive
  else
    core_archives += archive
  endif
endforeach

core = declare_dependency(
  link_with: core_archives,
  include_directories: headers,
  dependencies: libraries,
)
render = declare_dependency(link_with: other_archives, dependencies: [core, render_libraries])

executable(
  'evenkeel',
  'src/cmd/evenkeel/main.c',
  'src/cmd/evenkeel/process.c',
  c_args: strict,
  dependencies: core,
  install: true,
)

executable(
  'evenkeel-render',
  'src/cmd/evenkeel-render/main.c',
  c_args: strict,
  dependencies: render,
  install: true,
)

foreach name : ['kubectl-evenkeel', 'kubectl_complete-evenkeel']
  executable(
    name,
    'src/cmd/kubectl-evenkeel/main.c',
    c_args: strict,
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
