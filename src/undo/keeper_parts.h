/* What the keeper's files share. All is used under its lock. */
#pragma once

#include <pthread.h>

#include "base/region.h"
#include "base/table.h"
#include "undo/cache_folders.h"
#include "undo/change_log.h"
#include "undo/keeper.h"
#include "undo/space.h"
#include "undo/trash_bin.h"

#define KEEPER_PATH_MAX (PATH_MAX + NAME_MAX + 2)

/* Who made what a name holds now. */
enum maker {
    MAKER_RUN,
    MAKER_UNSURE, /* The run did, but it was written long after the run last opened it. */
    MAKER_OTHER,
};

struct known_name {
    struct known_name *next; /* In the log's order. */
    struct str path;         /* Ends in a NUL. */
    uint32_t index;
    enum maker maker;
    bool is_saved; /* Someone else seems to have written it, and that version is not kept yet. */
    uint64_t last_call_ms, last_inode; /* The inode is 0 if that call found nothing. */
    bool existed, is_folder_known;
    struct statx_timestamp modified; /* Before the run changed what the folder holds. */
};

/* A regular file that the run did not make, under whatever name it has now. */
struct original {
    struct file_state state; /* It starts with the key: the device and the inode. */
    const struct known_name *name;
    enum { CONTENT_IN_PLACE, CONTENT_LINKED, CONTENT_COPIED, CONTENT_LOST } content;
    bool is_written; /* Known only if it has several names. */
    const char *why_lost, *limit_key;
    struct original *next_lost;
};

struct keeper {
    struct keeper_plan plan;
    pthread_mutex_t lock;
    uint64_t started_ms, now_ms;
    struct region region;

    struct space space;
    int folder; /* undo/RUN, or -1. */
    struct change_log log;
    struct error gap; /* Why some changes are not logged, or empty. */
    uint32_t kept_count;
    struct trash_bin bin;

    struct table names, originals;
    struct known_name *first_name, *last_name;
    struct known_name unlisted; /* Stands for each name past the limit. */
    struct original *lost;
    struct cache_folders caches;

    struct path_events deletes;
    uint64_t last_delete_ms;
    pthread_t heartbeat;
    int stop_wakeup; /* -1 until that thread runs. */
};

/* keeper_log.c */

/* Makes the run's folder, if it has none yet. */
bool keeper_open_folder(struct keeper *keeper, struct error *err);
void keeper_log(struct keeper *keeper, struct log_entry entry);
void keeper_note_gap(struct keeper *keeper, const char *why);
void keeper_close_log(struct keeper *keeper);

/* keeper_names.c */

/* Logs the name and its folder, if they are new. Fills path. */
struct known_name *keeper_touch(struct keeper *keeper, const struct file_place *place,
                                char path[KEEPER_PATH_MAX]);
/* Whether the file last changed before the run began, and so is surely not the run's own. */
bool keeper_predates_run(const struct keeper *keeper, const struct statx *info);
/* Logs every name in the folders that a rename or exchange moves, in both places. */
void keeper_touch_moved_trees(struct keeper *keeper, const struct file_change *change);
struct original *keeper_find_original(const struct keeper *keeper, const struct file_place *place);

/* keeper_content.c */

enum occasion {
    BEFORE_WRITE,
    BEFORE_DELETE,
    BEFORE_COPY_UP, /* An overlay may give the file another inode, by which it is not known. */
};
/* Keeps the place's content in the undo folder, if it is an original that needs it. */
void keeper_keep_content(struct keeper *keeper, const struct file_place *place,
                         enum occasion occasion);
/* Puts what the place holds in the trash. That entry also serves an undo, if it is a delete. */
bool keeper_put_in_trash(struct keeper *keeper, const struct file_place *place, const char *path,
                         enum occasion occasion, enum eviction eviction, struct error *err);
void keeper_report_losses(struct keeper *keeper);
