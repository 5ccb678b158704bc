/* The stored forms of a revision and of a ledger. */
#include "support.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/payload/builder.h"
#include "evenkeel/plan/ledger.h"

#include <string.h>

#define JOB_KEY "batch/Job/shop/migrate"

/* Both padded ConfigMaps do not fit one chunk. */
static struct revision *sample_revision(void)
{
    OWNED(cJSON_Delete)
    cJSON *actions = json_of("[{'name': 'a'}, {'name': 'b', 'needs': ['a'], 'wait': false}]");
    OWNED(builder_free) struct builder *builder = NULL;
    OWNED(buffer_done) struct buffer first = {0};
    OWNED(buffer_done) struct buffer second = {0};

    for (int i = 0; i < 2; i++)
        buffer_printf(&first,
                      "{apiVersion: v1, kind: ConfigMap, metadata: {name: m%d},"
                      " data: {k: '%20000d'}}\n---\n",
                      i, i);
    buffer_add_text(&first, "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"
                            "metadata: {name: widgets.example.com}\n"
                            "spec: {group: example.com, names: {kind: Widget}}\n");
    buffer_add_text(&second, "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: migrate\n"
                             "  annotations: {evenkeel.dev/run: EveryRevision,"
                             " evenkeel.dev/replace: 'true'}\n");
    assert_ok(builder_new("1.0", actions, "shop", &builder));
    assert_ok(builder_add_manifest(builder, 0, "first.yaml", &first));
    assert_ok(builder_add_manifest(builder, 1, "second.yaml", &second));
    return builder_finish(builder, json_of("[{'action': 'a', 'digest': 'sha256:aa'}]"));
}

static void encode_sample_revision(struct buffer *bytes)
{
    OWNED(revision_free) struct revision *revision = sample_revision();

    revision_encode(revision, bytes);
}

static void assert_same_item(const struct revision *revision, const struct item *expected)
{
    const struct item *item = revision_find(revision, expected->key);
    OWNED(item_reader_done) struct item_reader reader = {0};
    OWNED(free) char *place = item_place(expected);
    const char *text = NULL;

    assert_non_null(item);
    assert_ok(item_text(&reader, revision, item, &text));
    assert_int_equal(hash_of(text, item->length), expected->hash);
    assert_int_equal(item->hash, expected->hash);
    assert_int_equal(item->action, expected->action);
    assert_string_equal(item->api_version, expected->api_version);
    assert_text(item_place(item), place);
}

static void a_revision_goes_round_unchanged(void **state UNUSED)
{
    OWNED(revision_free) struct revision *before = sample_revision();
    OWNED(revision_free) struct revision *after = NULL;
    OWNED(buffer_done) struct buffer bytes = {0};

    revision_encode(before, &bytes);
    assert_ok(revision_decode(&bytes, &after));
    assert_string_equal(after->digest.text, before->digest.text);
    assert_string_equal(after->version, "1.0");
    assert_json(after->sources, "[{'action': 'a', 'digest': 'sha256:aa'}]");
    assert_true(action_needs(&after->actions.at[1], 0));
    assert_false(after->actions.at[1].wait);
    assert_true(map_has(&after->defines, "example.com/Widget"));
    assert_true(revision_find(after, JOB_KEY)->every_revision);
    assert_true(revision_find(after, JOB_KEY)->replace);
    assert_int_equal(after->items.count, 4);
    LIST_FOREACH (struct item, item, &before->items)
        assert_same_item(after, item);
}

/* Damage to a chunk shows only when an object in it is read. */
static struct error *read_whole_revision(const struct buffer *bytes)
{
    OWNED(revision_free) struct revision *revision = NULL;
    OWNED(item_reader_done) struct item_reader reader = {0};
    const char *text = NULL;

    TRY(revision_decode(bytes, &revision));
    LIST_FOREACH (struct item, item, &revision->items)
        TRY(item_text(&reader, revision, item, &text));
    return NULL;
}

static void assert_refused_when_cut(const struct buffer *bytes,
                                    struct error *(*read)(const struct buffer *))
{
    for (size_t length = 0; length < bytes->length; length++) {
        OWNED(buffer_done) struct buffer cut = {0};

        buffer_add(&cut, bytes->data, length);
        OWNED(error_free) struct error *error = read(&cut);
        assert_non_null(error);
    }
}

static void a_damaged_revision_is_refused(void **state UNUSED)
{
    OWNED(buffer_done) struct buffer bytes = {0};

    encode_sample_revision(&bytes);
    assert_refused_when_cut(&bytes, read_whole_revision);

    size_t in_the_index = strcspn(bytes.data, "\n") + 50;
    bytes.data[in_the_index] ^= 1;
    assert_error(read_whole_revision(&bytes), "damaged");
    bytes.data[in_the_index] ^= 1;
    bytes.data[bytes.length - 20] ^= 1;
    assert_error(read_whole_revision(&bytes), "damaged");
}

static void a_revision_of_an_unknown_format_is_refused(void **state UNUSED)
{
    OWNED(buffer_done) struct buffer bytes = {0};

    buffer_add_text(&bytes, "{\"format\":2}\n");
    assert_error(read_whole_revision(&bytes), "newer evenkeel");
}

/* Every field of format 1. Ledgers like this are in clusters, and must stay readable. */
static const char stored_ledger[] =
    "{'format':1,'history':[{'version':'2','digest':'sha256:bb','state':'Partial','attempts':2,"
    "'startedTime':'2024-01-01T00:00:00Z'}],'attempt':5,'failures':1,'failedMs':1704067200123,"
    "'desired':'sha256:bb','handledRequest':'now','sparingFixes':true,"
    "'revisions':[{'digest':'sha256:aa','blob':'sha256:cc','parts':2,'completedIn':3}],"
    "'jobResults':[{'run':'ffffffffffffffff','tentative':true},{'run':'0000000000000002'}]}\n"
    "{'key':'" JOB_KEY "','apiVersion':'batch/v1','depth':2,'adopted':true,'fresh':true,"
    "'spared':true,'changedBy':'sha256:bb','keptFrom':'sha256:dd','takenIn':'sha256:ee',"
    "'jobRun':'fedcba9876543210','jobAttempt':4,'jobVoid':true}\n"
    "{'key':'/Namespace//shop','apiVersion':'v1'}\n";

static void pack(const char *lines, struct buffer *bytes)
{
    OWNED(free) char *text = with_double_quotes(lines);

    gzip_compress(text, strlen(text), bytes);
}

static struct error *read_ledger(const struct buffer *bytes)
{
    OWNED(ledger_free) struct ledger *ledger = NULL;

    return ledger_decode(bytes, &ledger);
}

static struct error *read_ledger_lines(const char *lines)
{
    OWNED(buffer_done) struct buffer bytes = {0};

    pack(lines, &bytes);
    return read_ledger(&bytes);
}

static void a_ledger_goes_round_unchanged(void **state UNUSED)
{
    OWNED(buffer_done) struct buffer before = {0};
    OWNED(buffer_done) struct buffer after = {0};
    OWNED(buffer_done) struct buffer lines = {0};
    OWNED(ledger_free) struct ledger *ledger = NULL;

    pack(stored_ledger, &before);
    assert_ok(ledger_decode(&before, &ledger));
    assert_false(ledger->dirty);
    assert_true(ledger_job_succeeded(ledger, UINT64_MAX));
    assert_int_equal(ledger_find(ledger, JOB_KEY)->job_run, 0xfedcba9876543210);

    ledger_encode(ledger, &after);
    assert_ok(gzip_decompress(after.data, after.length, MIB, &lines));
    assert_text(with_double_quotes(stored_ledger), buffer_text(&lines));
}

static void a_damaged_ledger_is_refused(void **state UNUSED)
{
    OWNED(buffer_done) struct buffer bytes = {0};

    pack(stored_ledger, &bytes);
    assert_refused_when_cut(&bytes, read_ledger);
    bytes.data[bytes.length / 2] ^= 1;
    assert_error(read_ledger(&bytes), "damaged");
    assert_error(read_ledger_lines("{'format':1}\n{'key':'nonsense','apiVersion':'v1'}\n"),
                 "damaged");
    assert_error(read_ledger_lines("{'format':1}\n{'key':'/Namespace//shop'}\n"), "damaged");
}

static void a_ledger_of_an_unknown_format_is_refused(void **state UNUSED)
{
    assert_error(read_ledger_lines("{'format':2}\n"), "newer evenkeel");
    assert_error(read_ledger_lines("{}\n"), "format");
}

static void the_last_three_completed_revisions_are_kept_with_those_in_use(void **state UNUSED)
{
    static const char *const digests[] = {"old", "pinned", "retained", "fourth", "c", "b", "a"};
    OWNED(ledger_free) struct ledger *ledger = ledger_new();

    for (size_t i = 0; i < ARRAY_SIZE(digests); i++)
        ledger_keep_revision(ledger, digests[i])->completed_in = (int64_t)i + 1;
    ledger_keep_revision(ledger, "abandoned");
    ledger_keep_revision(ledger, "newest");
    history_begin_attempt(&ledger->history, "9", "newest", 1);
    ledger_edit(ledger, "/Namespace//shop")->kept_from = ledger_intern(ledger, "retained");
    ledger_drop_old_revisions(ledger, "pinned");

    struct buffer kept = {0};
    MAP_FOREACH (slot, &ledger->revisions)
        buffer_printf(&kept, "%s ", slot->key);
    assert_text(buffer_take(&kept), "pinned retained c b a newest ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_revision_goes_round_unchanged),
        cmocka_unit_test(a_damaged_revision_is_refused),
        cmocka_unit_test(a_revision_of_an_unknown_format_is_refused),
        cmocka_unit_test(a_ledger_goes_round_unchanged),
        cmocka_unit_test(a_damaged_ledger_is_refused),
        cmocka_unit_test(a_ledger_of_an_unknown_format_is_refused),
        cmocka_unit_test(the_last_three_completed_revisions_are_kept_with_those_in_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
