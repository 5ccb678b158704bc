sources = files(
  'audit.c',
  'blobs.c',
  'ledger_codec.c',
  'revision_codec.c',
  'revisions.c',
  'store.c',
)
