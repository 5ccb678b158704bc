#include "evenkeel/inspect/bundle.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/manifest.h"
#include "evenkeel/render/helm.h"
#include "evenkeel/render/kustomize.h"
#include "evenkeel/render/objects.h"
#include "evenkeel/render/tree.h"
#include "evenkeel/source/source.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <string.h>

#define DEPTH_LIMIT 40

DEFINE_OWNED(struct archive, archive_write_free)
DEFINE_OWNED(struct archive_entry, archive_entry_free)

struct packing {
    struct bundle *bundle;
    struct archive *archive;
    struct buffer tar;
};

void bundle_done(struct bundle *bundle)
{
    free(bundle->label);
    buffer_done(&bundle->bytes);
    list_clear(&bundle->files, source_file_free);
}

/* Takes over `bytes`. */
static void keep_file(struct bundle *bundle, const char *place, struct buffer *bytes)
{
    struct source_file *file = xmalloc(sizeof *file);

    *file = (struct source_file){text_copy(place), text_copy(place), *bytes};
    *bytes = (struct buffer){0};
    list_add(&bundle->files, file);
}

static la_ssize_t write_to_buffer(struct archive *archive, void *buffer, const void *bytes,
                                  size_t length)
{
    (void)archive;
    buffer_add(buffer, bytes, length);
    return (la_ssize_t)length;
}

static struct error *pack_file(struct packing *packing, const char *path, const char *name)
{
    OWNED(archive_entry_free) struct archive_entry *entry = must_allocate(archive_entry_new());
    OWNED(buffer_done) struct buffer bytes = {0};

    TRY(file_read_up_to(path, UNPACKED_BYTE_LIMIT, &bytes));
    if (packing->tar.length + bytes.length > UNPACKED_BYTE_LIMIT)
        return error_new("the folder passes the limit of %zu MiB", UNPACKED_BYTE_LIMIT / MIB);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)bytes.length);
    if (archive_write_header(packing->archive, entry) < ARCHIVE_WARN)
        return error_new("%s: %s", path, archive_error_string(packing->archive));
    archive_write_data(packing->archive, buffer_text(&bytes), bytes.length);
    if (!packing->bundle->needs_tools)
        keep_file(packing->bundle, path, &bytes);
    return NULL;
}

static struct error *pack_folder(struct packing *packing, const char *folder, const char *prefix,
                                 int depth);

/* Of a plain folder only the manifests go to the cluster. A chart may want any file, .helmignore
 * among them. */
static struct error *pack_entry(struct packing *packing, const char *folder, const char *prefix,
                                const char *name, int depth)
{
    OWNED(free) char *path = text_format("%s/%s", folder, name);
    OWNED(free) char *inside = text_format("%s/%s", prefix, name);
    bool is_hidden = name[0] == '.';

    if (tree_is_folder(path))
        return is_hidden ? NULL : pack_folder(packing, path, inside, depth + 1);
    if (packing->bundle->needs_tools || (!is_hidden && objects_is_manifest(name)))
        return pack_file(packing, path, inside);
    return NULL;
}

static struct error *pack_folder(struct packing *packing, const char *folder, const char *prefix,
                                 int depth)
{
    struct dirent **entries = NULL;
    struct error *error = NULL;

    if (depth > DEPTH_LIMIT)
        return error_new("%s: is there a circle of links?", folder);

    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return error_new("%s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (!error)
            error = pack_entry(packing, folder, prefix, entries[i]->d_name, depth);
        free(entries[i]);
    }
    free(entries);
    return error;
}

static struct error *read_folder(const char *path, struct bundle *bundle)
{
    OWNED(archive_write_free) struct archive *archive = must_allocate(archive_write_new());
    OWNED(free)
    char *folder = text_copy_n(path, strlen(path) - (text_ends_with(path, "/") ? 1 : 0));
    struct packing packing = {bundle, .archive = archive};

    bundle->key = "source.tar.gz";
    bundle->needs_tools = helm_applies_to(path) || kustomize_applies_to(path);
    archive_write_set_format_pax_restricted(archive);
    archive_write_open(archive, &packing.tar, NULL, write_to_buffer, NULL);

    struct error *error = pack_folder(&packing, folder, "files", 0);
    archive_write_close(archive);
    if (!error)
        gzip_compress(packing.tar.data, packing.tar.length, &bundle->bytes);
    buffer_done(&packing.tar);
    return error;
}

struct error *bundle_read(const char *path, struct bundle *bundle)
{
    OWNED(buffer_done) struct buffer bytes = {0};
    bool is_input = text_equal(path, "-");

    bundle->label = text_copy(is_input ? "standard input" : path);
    if (!is_input && tree_is_folder(path))
        return read_folder(path, bundle);
    TRY(is_input ? file_read_input(UNPACKED_BYTE_LIMIT, &bytes)
                 : file_read_up_to(path, UNPACKED_BYTE_LIMIT, &bytes));
    bundle->needs_tools = manifest_is_archive(&bytes);
    bundle->key = bundle->needs_tools ? "source.tar.gz" : "source.yaml.gz";
    if (gzip_detect(bytes.data, bytes.length))
        buffer_add(&bundle->bytes, bytes.data, bytes.length);
    else
        gzip_compress(buffer_text(&bytes), bytes.length, &bundle->bytes);
    if (!bundle->needs_tools)
        keep_file(bundle, bundle->label, &bytes);
    return NULL;
}
