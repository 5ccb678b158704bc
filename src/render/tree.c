#include "evenkeel/render/tree.h"

#include "evenkeel/base/codec.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/access.h"
#include "evenkeel/payload/manifest.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENTRY_LIMIT 200000

DEFINE_OWNED(struct archive, archive_read_free)

struct link {
    char *path;
    char *target;
    bool hard;
};

static void link_free(void *pointer)
{
    struct link *link = pointer;

    free(link->path);
    free(link->target);
    free(link);
}

void tree_done(struct tree *tree)
{
    list_clear(&tree->links, link_free);
    map_done(&tree->loose);
}

static struct error *points_outside(const char *name)
{
    return error_new("%s points outside the source", name);
}

/* By its text alone, starting `depth` folders down. */
static bool climbs_out(const char *path, long depth)
{
    OWNED(free) char *copy = text_copy(path);
    char *rest = copy;

    for (const char *part; depth >= 0 && (part = strsep(&rest, "/"));)
        if (!text_is_one_of(part, CHOICES("", ".")))
            depth += text_equal(part, "..") ? -1 : 1;
    return depth < 0 || path[0] == '/';
}

static struct error *path_for(const char *name, char **path)
{
    OWNED(free) char *enclosed = text_format("/%s/", name);

    if (name[0] == '/' || strstr(enclosed, "/../"))
        return points_outside(name);
    *path = text_format(TREE "/%s", name);
    return NULL;
}

static struct error *charge(struct tree *tree, int64_t bytes)
{
    if (bytes < 0 || (uint64_t)bytes > UNPACKED_BYTE_LIMIT - tree->bytes)
        return error_new("it unpacks to more than the limit of %zu MiB", UNPACKED_BYTE_LIMIT / MIB);
    tree->bytes += (size_t)bytes;
    return ++tree->entries > ENTRY_LIMIT ? error_new("it passes the limit of %d files", ENTRY_LIMIT)
                                         : NULL;
}

static struct error *damaged(struct archive *archive)
{
    return error_new("the archive is damaged or cut off: %s",
                     text_or(archive_error_string(archive), "no reason"));
}

static struct error *unpack_file(struct archive *archive, const char *path, size_t size)
{
    OWNED(free) char *bytes = xmalloc(size + 1);

    if (archive_read_data(archive, bytes, size) != (la_ssize_t)size)
        return damaged(archive);
    return file_write(path, bytes, size);
}

static struct error *unpack_entry(struct tree *tree, struct archive *archive,
                                  struct archive_entry *entry)
{
    const char *hard_target = archive_entry_hardlink(entry);
    const char *target = hard_target ? hard_target : archive_entry_symlink(entry);
    OWNED(free) char *path = NULL;

    TRY(path_for(text_or(archive_entry_pathname(entry), ""), &path));
    TRY(charge(tree, archive_entry_size(entry)));
    if (target) {
        struct link *link = xmalloc(sizeof *link);

        file_make_parents(path);
        *link = (struct link){TAKE(path), text_copy(target), hard_target != NULL};
        list_add(&tree->links, link);
        return NULL;
    }
    if (archive_entry_filetype(entry) != AE_IFREG)
        return NULL;
    return unpack_file(archive, path, (size_t)archive_entry_size(entry));
}

static struct error *discard(void *context, const char *bytes, size_t length)
{
    (void)context;
    (void)bytes;
    (void)length;
    return NULL;
}

static struct error *unpack(struct tree *tree, const struct buffer *bytes)
{
    OWNED(archive_read_free) struct archive *archive = must_allocate(archive_read_new());
    OWNED(buffer_done) struct buffer plain = {0};
    struct archive_entry *entry = NULL;
    int result = 0;

    /* By zlib, since libarchive does not check a gzip's checksum or that it reaches its end. The
     * first reading keeps nothing, so that a bomb costs no memory. */
    if (gzip_detect(bytes->data, bytes->length)) {
        TRY(gzip_read(bytes->data, bytes->length, UNPACKED_BYTE_LIMIT, discard, NULL));
        TRY(gzip_decompress(bytes->data, bytes->length, UNPACKED_BYTE_LIMIT, &plain));
        bytes = &plain;
    }
    archive_read_support_format_tar(archive);
    if (archive_read_open_memory(archive, bytes->data, bytes->length) != ARCHIVE_OK)
        return damaged(archive);

    /* A warning is about a name that is not in the locale's characters. Its bytes will do. */
    while ((result = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
           result == ARCHIVE_WARN)
        TRY(unpack_entry(tree, archive, entry));
    return result == ARCHIVE_EOF ? NULL : damaged(archive);
}

struct error *tree_add(struct tree *tree, const char *name, const struct buffer *bytes)
{
    OWNED(free) char *path = NULL;

    if (manifest_is_archive(bytes))
        return error_wrap(unpack(tree, bytes), "%s", name);
    TRY(path_for(name, &path));
    TRY(charge(tree, (int64_t)bytes->length));
    map_slot(&tree->loose, path);
    return file_write(path, bytes->data, bytes->length);
}

static long depth_of(const char *path)
{
    OWNED(free) char *copy = text_copy(tree_name(path));
    char *rest = copy;
    long depth = -1;

    for (const char *part; (part = strsep(&rest, "/"));)
        depth += !text_is_one_of(part, CHOICES("", "."));
    return depth;
}

/* Its folder is a real one: that was made before any link, and a link cannot replace it. */
static struct error *make_link(const struct link *link)
{
    OWNED(free) char *original = text_format(TREE "/%s", link->target);
    OWNED(free) char *resolved = NULL;

    if (climbs_out(link->target, link->hard ? 0 : depth_of(link->path)))
        return points_outside(tree_name(link->path));
    if (link->hard)
        TRY(tree_resolve(original, tree_name(link->path), &resolved));
    if ((resolved ? linkat(AT_FDCWD, resolved, AT_FDCWD, link->path, 0)
                  : symlink(link->target, link->path)) != 0)
        return error_new("%s: %s", tree_name(link->path), strerror(errno));
    return NULL;
}

struct error *tree_finish(struct tree *tree)
{
    mkdir(TREE, 0700);
    LIST_FOREACH (struct link, link, &tree->links)
        TRY(make_link(link));

    /* Links that each stay inside by their text can still lead out together. */
    LIST_FOREACH (struct link, link, &tree->links) {
        OWNED(free) char *resolved = NULL;

        if (access(link->path, F_OK) == 0)
            TRY(tree_resolve(link->path, tree_name(link->path), &resolved));
    }
    return NULL;
}

struct error *tree_resolve(const char *path, const char *label, char **resolved)
{
    OWNED(free) char *root = realpath(TREE, NULL);
    OWNED(free) char *real = realpath(path, NULL);

    if (climbs_out(tree_name(path), 0))
        return points_outside(label);
    if (!root || !real)
        return error_new("the source has no %s", label);

    size_t length = strlen(root);
    if (!text_starts_with(real, root) || (real[length] != '/' && real[length] != '\0'))
        return points_outside(label);
    *resolved = text_format(TREE "%s", real + length);
    return NULL;
}

const char *tree_name(const char *path)
{
    return text_starts_with(path, TREE "/") ? path + strlen(TREE "/") : ".";
}

bool tree_is_folder(const char *path)
{
    struct stat facts;

    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool tree_has(const char *folder, const char *name)
{
    OWNED(free) char *path = text_format("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

void tree_list(const char *folder, struct list *paths)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            list_add(paths, text_format("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
}

struct error *tree_locate(const char *path, char **place)
{
    OWNED(list_free_all) struct list top = {0};
    const char *inside = text_or(path, "") + strspn(text_or(path, ""), "/");
    bool is_whole = text_is_one_of(inside, CHOICES("", ".", "./"));

    tree_list(TREE, &top);

    bool enter =
        top.count == 1 && tree_is_folder(top.items[0]) && (is_whole || !tree_has(TREE, inside));
    OWNED(free) char *joined = text_format("%s/%s", enter ? (char *)top.items[0] : TREE, inside);
    OWNED(free) char *label = text_format("path %s", inside);
    return tree_resolve(joined, label, place);
}
