/* What the page can ask for, once it has shown its key. Each call answers in JSON. */
#pragma once

#include <event2/keyvalq_struct.h>
#include <jansson.h>

#include "base/arena.h"
#include "base/buf.h"
#include "store/store.h"

struct api_call {
    struct store *store;
    struct evkeyvalq parameters;
    struct buf reply;
    struct arena arena;
    struct error err; /* For a call that returns false. */
};

typedef bool api_fn(struct api_call *call);
/* These only read. */
api_fn api_events, api_summary, api_reasons, api_status, api_trash;
/* These act on the parameter "id". */
api_fn api_approve, api_deny, api_revoke, api_restore;

/* "" if it was not given. */
const char *api_parameter(const struct api_call *call, const char *name);
/* A JSON string of any bytes, with controls made visible. */
json_t *api_text(struct str text);
/* Appends the value to the reply, and releases it. Returns true. */
bool api_reply(struct api_call *call, json_t *value);
