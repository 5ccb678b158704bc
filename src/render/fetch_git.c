/* One commit of a Git repository, as a tar.gz. */
#include "evenkeel/render/fetch.h"

#include "evenkeel/base/file.h"
#include "evenkeel/base/text.h"
#include "evenkeel/render/git.h"
#include "tool.h"

#include <string.h>

#define REPOSITORY "repository"

static struct error *git(const char *const *words, struct buffer *output)
{
    OWNED(tool_done) struct tool tool = {0};

    tool_add_all(&tool, CHOICES("git", "--git-dir=" REPOSITORY));
    tool_add_all(&tool, words);
    return tool_run(&tool, output);
}

static bool is_commit(const char *ref)
{
    return strlen(ref) == 40 && !ref[strspn(ref, "0123456789abcdef")];
}

/* Lines of "COMMIT\tNAME". An annotated tag has a second, "NAME^{}", with the commit itself. */
static char *commit_listed(const struct buffer *listing, const char *name)
{
    OWNED(free) char *peeled = text_format("\t%s^{}\n", name);
    OWNED(free) char *plain = text_format("\t%s\n", name);
    const char *text = buffer_text(listing);
    const char *end = strstr(text, peeled) ? strstr(text, peeled) : strstr(text, plain);
    const char *start = end;

    while (start && start > text && start[-1] != '\n')
        start--;
    return end ? text_copy_n(start, (size_t)(end - start)) : NULL;
}

/* Gives the ref's whole name, and the commit that it is at. */
static struct error *look_up(const char *url, const char *ref, char **name, char **commit)
{
    bool is_whole = text_equal(ref, "HEAD") || text_starts_with(ref, "refs/");
    OWNED(free) char *branch = text_format("%s%s", is_whole ? "" : "refs/heads/", ref);
    OWNED(free) char *tag = text_format("%s%s", is_whole ? "" : "refs/tags/", ref);
    OWNED(free) char *peeled = text_format("%s^{}", tag);
    OWNED(buffer_done) struct buffer listing = {0};

    TRY(git(CHOICES("ls-remote", "--", url, branch, tag, peeled), &listing));

    OWNED(free) char *of_branch = commit_listed(&listing, branch);
    OWNED(free) char *of_tag = commit_listed(&listing, tag);
    if (of_branch && of_tag && !is_whole)
        return error_new("%s is a branch and a tag: write %s or %s", ref, branch, tag);
    if (!of_branch && !of_tag)
        return error_new("the repository has no branch or tag %s (a commit needs all 40 digits)",
                         ref);
    *name = of_branch ? TAKE(branch) : TAKE(tag);
    *commit = of_branch ? TAKE(of_branch) : TAKE(of_tag);
    return NULL;
}

static struct error *download(struct fetch *fetch, const char *url, const char *name)
{
    /* Otherwise the archive would not be what a checkout is. */
    static const char attributes[] = "* -export-ignore -export-subst\n";
    OWNED(buffer_done) struct buffer answer = {0};
    OWNED(buffer_done) struct buffer archive = {0};

    TRY(git(CHOICES("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, name), NULL));
    TRY(git(CHOICES("rev-parse", "FETCH_HEAD^{commit}"), &answer));

    /* The ref may have moved since it was looked up. */
    OWNED(free)
    char *commit = text_copy_n(buffer_text(&answer), strcspn(buffer_text(&answer), "\n"));
    if (fetch_resolves_to(fetch, "commit", commit))
        return NULL;
    TRY(file_write(REPOSITORY "/info/attributes", attributes, strlen(attributes)));
    TRY(git(CHOICES("archive", "--format=tar.gz", "-1", commit), &archive));
    return task_message_add_file(fetch->result, fetch->head, "repository.tar.gz", &archive);
}

struct error *fetch_git(struct fetch *fetch)
{
    const char *ref = text_or(json_string(fetch->settings, "ref"), "HEAD");
    OWNED(free) char *url = NULL;
    OWNED(free) char *name = NULL;
    OWNED(free) char *commit = NULL;

    if (is_commit(ref) && fetch_resolves_to(fetch, "commit", ref))
        return NULL;
    TRY(git_connect(fetch, &url));
    TRY(git(CHOICES("init", "--quiet", "--bare", "--template="), NULL));
    if (is_commit(ref))
        return download(fetch, url, ref);
    TRY(look_up(url, ref, &name, &commit));
    return fetch_resolves_to(fetch, "commit", commit) ? NULL : download(fetch, url, name);
}
