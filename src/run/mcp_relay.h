/* For `run --mcp`: puts the broker between postern's stdin and stdout and the command's. The broker
 * gets only sockets, so two threads copy between one of them and whatever postern's streams are. */
#pragma once

#include <pthread.h>

#include "broker/door/door_mcp.h"
#include "run/broker_process.h"

/* It starts zeroed, and then the calls after mcp_relay_open do nothing. */
struct mcp_relay {
    bool is_open, has_reader, has_writer;
    struct mcp_stdio ends; /* The broker's. */
    int childs_ends[2];
    int socket, output;
    pthread_t reader, writer;
};

/* Puts the command's ends in streams[0] and streams[1]. If the second is set already, that is where
 * the output goes. */
MUST_USE bool mcp_relay_open(struct mcp_relay *relay, const struct host *name, int streams[3],
                             struct error *err);
/* Call it once the command has its ends, and before the broker is forked. */
MUST_USE bool mcp_relay_plan(struct mcp_relay *relay, struct broker_plan *plan, struct arena *arena,
                             struct error *err);
MUST_USE bool mcp_relay_start(struct mcp_relay *relay, struct error *err);
/* Once the command is gone, and while the broker runs: passes the rest of its output on. That
 * takes as long as the client does, unless the command was cut short or a signal asks postern to
 * end. It says so if output is lost. */
void mcp_relay_drain(struct mcp_relay *relay, bool was_cut);
/* False: a thread is still at it. */
MUST_USE bool mcp_relay_close(struct mcp_relay *relay);
