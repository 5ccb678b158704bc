# With -Dfuzz=true these are libFuzzer's programs. Otherwise they replay the files that are named.
fuzzing = get_option('fuzz')
shared = static_library(
  'fuzz-support',
  fuzzing ? ['fuzz.c'] : ['fuzz.c', 'replay.c'],
  dependencies: core,
)

targets = {
  'archive': [],
  'exec': [],
  'kubeconfig': [],
  'ledger': [],
  'manifest': [],
  'nats': [],
  'registry': ['-Wl,--wrap=web_ask,--wrap=web_get,--wrap=web_get_whole'],
  'revision': [],
  'watch': [],
}
foreach name, link_args : targets
  executable(
    name,
    name + '.c',
    link_whole: shared,
    link_args: link_args + (fuzzing ? ['-fsanitize=fuzzer'] : []),
    dependencies: render,
  )
endforeach
