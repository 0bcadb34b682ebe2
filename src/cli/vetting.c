#include "cli/vetting.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/screen.h"

#define DIGEST_BYTES 8

static bool read_script(void *arg, const char *path, size_t max, struct buf *out) {
    char piece[16 * KIB];
    struct stat info;
    AUTO(fd_close)
    int fd = arg ? execution_open(arg, path)
             : stat(path, &info) == 0 && S_ISREG(info.st_mode)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    for (ssize_t len; fd >= 0 && max && (len = read(fd, piece, MIN(max, sizeof piece))) > 0;
         max -= (size_t)len)
        buf_add(out, (struct str){piece, (size_t)len});
    return fd >= 0;
}

static struct screen_query query_for(const struct witness *witness, const char *folder,
                                     const struct execution *execution) {
    return (struct screen_query){.profile = witness->broker->anonymous.profile,
                                 .cwd = folder,
                                 .home = path_home(),
                                 .is_inner = execution,
                                 .read = read_script,
                                 .arg = (void *)execution};
}

static struct str base_name(const char *path) { return str_after_last(str_of(path), '/'); }

/* Records the findings. Returns the one that refuses the command, or NULL. */
static const struct screen_finding *settle(struct witness *witness, const char *program,
                                           const struct screen_result *result) {
    for (const struct screen_finding *each = result->findings;
         each < result->findings + result->count; each++) {
        if (each->verdict.decision == DECISION_ALLOW) continue;
        AUTO(buf_free) struct buf detail = buf_with_limit(RECORD_TEXT_MAX);
        screen_describe(each, &detail);
        witness_record(witness, "screening", each->verdict,
                       (struct record){.program = base_name(program), .detail = buf_view(&detail)});
        if (verdict_blocks(each->verdict)) return each;
    }
    return NULL;
}

bool vetting_first(struct witness *witness, const struct strings *argv, const char *folder) {
    AUTO(arena_free) struct arena arena = {0};
    struct screen_query query = query_for(witness, folder, NULL);
    struct screen_result result;
    screen_command(&query, path_find_program(&arena, folder, argv->items[0]), argv, &result);
    return !settle(witness, argv->items[0], &result);
}

static void tell(const struct execution *execution, const struct screen_finding *finding) {
    const struct reason_info *info = &reason_info[finding->verdict.reason];
    AUTO(buf_free) struct buf text = buf_with_limit(2 * KIB);
    AUTO(buf_free) struct buf line = buf_with_limit(8 * KIB);
    buf_printf(&text, PACKAGE_NAME " refused the command: %s: ", info->code);
    screen_describe(finding, &text);
    buf_printf(&text, " (rule %s). %s", finding->verdict.rule, info->next_step);
    text_add_printable(&line, buf_view(&text));
    buf_add_char(&line, '\n');
    execution_tell(execution, buf_view(&line));
}

/* The hash tells one command line from another, and keeps it from the log. */
static bool record_program(struct witness *witness, const struct execution *execution) {
    unsigned char digest[EVP_MAX_MD_SIZE] = {0};
    char hex[2 * DIGEST_BYTES + 1], detail[sizeof hex + 16];
    EVP_MD_CTX *hasher = EVP_MD_CTX_new();
    bool hashed = hasher && EVP_DigestInit_ex(hasher, EVP_sha256(), NULL);
    for (size_t i = 1; hashed && i < execution->argv.count; i++)
        hashed = EVP_DigestUpdate(hasher, execution->argv.items[i],
                                  strlen(execution->argv.items[i]) + 1);
    hashed = hashed && EVP_DigestFinal_ex(hasher, digest, NULL);
    EVP_MD_CTX_free(hasher);
    hex_encode(hex, (struct str){(const char *)digest, DIGEST_BYTES});
    snprintf(detail, sizeof detail, "arguments %s", hex);
    return hashed && witness_record(witness, "exec", verdict_allow(NULL),
                                    (struct record){.program = base_name(execution->program),
                                                    .detail = str_of(detail)});
}

enum ruling vetting_inner(void *context, const struct execution *execution) {
    struct witness *witness = context;
    if (execution->is_first) return RULING_ALLOW;
    struct screen_query query = query_for(witness, execution->folder, execution);
    struct screen_result result;
    screen_command(&query, execution->program, &execution->argv, &result);
    const struct screen_finding *refusal = settle(witness, execution->program, &result);
    if (refusal) tell(execution, refusal);
    return !refusal && record_program(witness, execution) ? RULING_ALLOW : RULING_REFUSE;
}
