/* The lines of a ledger. They are gzipped here, since no mutation would get past the checksum. */
#include "fuzz.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/plan/ledger.h"

void fuzz(const struct buffer *input)
{
    OWNED(buffer_done) struct buffer packed = {0};
    OWNED(buffer_done) struct buffer stored = {0};
    OWNED(ledger_free) struct ledger *ledger = NULL;
    OWNED(ledger_free) struct ledger *again = NULL;

    if (gzip_detect(input->data, input->length))
        buffer_add(&packed, input->data, input->length);
    else
        gzip_compress(input->data, input->length, &packed);
    if (!succeeds(ledger_decode(&packed, &ledger)))
        return;
    ledger_drop_old_revisions(ledger, NULL);
    ledger_encode(ledger, &stored);
    require(succeeds(ledger_decode(&stored, &again)), "a ledger opens again");
    require(map_count(&again->inventory) == map_count(&ledger->inventory),
            "storing loses no entry");
}
