#include "sandbox/plan/tracked.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/path.h"
#include "os/kernel.h"
#include "proto/git_index.h"
#include "proto/settings.h"
#include "sandbox/plan/repository.h"

struct tracked_index {
    const char *top;
    struct str bytes;
    struct git_index reader;
    struct strings names; /* Those read so far, in order. */
    struct strings ids;   /* Where each has its id in the bytes. */
    struct tracked_index *next;
};

/* An earlier run may have left a pipe in its place. */
static struct str map_regular(const char *path) {
    AUTO(fd_close) int found = open(path, O_PATH | O_CLOEXEC);
    struct stat info;
    if (found < 0 || fstat(found, &info) != 0 || !S_ISREG(info.st_mode)) return (struct str){0};
    AUTO(fd_close) int file = fd_reopen(found, O_RDONLY);
    const char *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    return bytes == MAP_FAILED ? (struct str){0} : (struct str){bytes, (size_t)info.st_size};
}

static struct tracked_index *find_index(struct tracked *tracked, const char *top) {
    struct arena *arena = tracked->arena;
    struct tracked_index *index = tracked->indexes;
    while (index && strcmp(index->top, top) != 0) index = index->next;
    if (index) return index;
    index = arena_alloc(arena, 1, sizeof *index);
    index->top = top;
    index->bytes = map_regular(path_absolute(arena, repository_own_folder(arena, top), "index"));
    struct str format =
        settings_git_value(repository_read_config(arena, top), "extensions.objectformat", arena);
    git_index_open(&index->reader, index->bytes, str_eq(format, STR("sha256")) ? 32 : 20);
    index->next = tracked->indexes;
    return tracked->indexes = index;
}

/* The position of the first name that is not before this one. */
static size_t seek(struct tracked_index *index, struct arena *arena, const char *name) {
    struct strings *names = &index->names;
    while (strcmp(index->reader.path, name) < 0 && git_index_next(&index->reader))
        if (S_ISREG(index->reader.mode) || S_ISLNK(index->reader.mode)) {
            ARENA_PUSH(arena, names, arena_copy(arena, str_of(index->reader.path)));
            ARENA_PUSH(arena, &index->ids, index->reader.id_and_flags.ptr);
        }
    size_t low = 0, high = names->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(names->items[middle], name) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void add_found(struct tracked_files *found, const struct tracked_index *index, size_t at,
                      struct arena *arena) {
    char *id = arena_alloc(arena, 2 * index->reader.id_size + 1, 1);
    hex_encode(id, (struct str){index->ids.items[at], index->reader.id_size});
    ARENA_PUSH(arena, &found->ids, id);
    ARENA_PUSH(arena, &found->paths,
               arena_printf(arena, "%s/%s", found->top, index->names.items[at]));
}

struct tracked_files tracked_find(struct tracked *tracked, const char *path, size_t max) {
    struct arena *arena = tracked->arena;
    struct tracked_files found = {0};
    /* A run can write an index, and git itself tracks nothing in a .git. */
    if (!path_is_within(path, tracked->project) || strcmp(path, tracked->project) == 0 ||
        strstr(arena_printf(arena, "%s/", path + strlen(tracked->project)), "/.git/"))
        return found;
    found.top = repository_project(arena, path_parent(arena, path));
    if (!found.top[1]) return found;
    struct tracked_index *index = find_index(tracked, found.top);
    const char *name = path + strlen(found.top) + 1;
    size_t at = seek(index, arena, name);
    if (at < index->names.count && strcmp(index->names.items[at], name) == 0)
        add_found(&found, index, at, arena);
    /* "0" is the character after "/". */
    size_t end = seek(index, arena, arena_printf(arena, "%s0", name));
    for (at = seek(index, arena, arena_printf(arena, "%s/", name));
         at < end && found.paths.count < max; at++)
        if (!strstr(index->names.items[at], "/../")) add_found(&found, index, at, arena);
    return found;
}

void tracked_close(struct tracked *tracked) {
    for (; tracked->indexes; tracked->indexes = tracked->indexes->next)
        if (tracked->indexes->bytes.ptr)
            munmap((void *)tracked->indexes->bytes.ptr, tracked->indexes->bytes.len);
}
