/* Helm follows a $ref in a values schema, and Kustomize fetches what a kustomization names. Both
 * would do so with the operator's network and files, for anyone who can write a Stack. */
#include "tool.h"

#include "evenkeel/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define READ_FILE (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE)
#define READ_FOLDER (READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define EVERY_ACCESS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

static bool deny_sockets(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool loaded = filter &&
                  seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(socket), 0) == 0 &&
                  seccomp_load(filter) == 0;

    seccomp_release(filter);
    return loaded;
}

static void allow(int rules, const char *path, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {access, open(path, O_PATH | O_CLOEXEC)};

    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* Where the kernel has no Landlock, the checks on archives and kustomizations stand alone. */
static bool deny_other_files(const char *program)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = EVERY_ACCESS};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);

    if (rules < 0)
        return true;
    allow(rules, ".", EVERY_ACCESS & ~LANDLOCK_ACCESS_FS_EXECUTE);
    allow(rules, program, READ_FILE);
    allow(rules, "/dev/null", LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE);
    for (const char *const *folder = CHOICES("/lib", "/lib64", "/usr/lib"); *folder; folder++)
        allow(rules, *folder, READ_FOLDER);
    return syscall(SYS_landlock_restrict_self, rules, 0) == 0;
}

bool confine_self(const char *program)
{
    /* Loading the filter sets no_new_privs, which Landlock needs. The limit is on data, because Go
     * reserves far more address space than it uses. */
    return setenv("PATH", "", true) == 0 && deny_sockets() && deny_other_files(program) &&
           setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_LIMIT, MEMORY_LIMIT}) == 0;
}
