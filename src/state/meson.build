sources = files(
  'blobs.c',
  'ledger_codec.c',
  'revision_codec.c',
  'store.c',
)
