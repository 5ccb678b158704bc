executable('read-manifest', 'read_manifest.c', dependencies: core)
