#include "net/relay.h"

#include "net/rx_coalesce.h"

static bool is_passed_on(const struct stream *from, const struct stream *to) {
    return from->ended && !queue_len(&from->in) && !stream_backlog(to);
}

static bool pass(struct stream *from, struct stream *to) {
    bool changed = false;
    if (!stream_backlog(to) && !to->broken) {
        if (stream_can_splice(from, to)) changed = stream_splice(from, to, UINT64_MAX);
        else changed = queue_len(&from->in) || stream_fill(from);
        /* The end may be right behind a few bytes, and can then go on with them. */
        if (queue_len(&from->in) && queue_len(&from->in) < QUEUE_SMALL_BLOCK) stream_fill(from);
        if (queue_len(&from->in)) queue_move(&to->out, &from->in, queue_len(&from->in));
        rx_coalesce_consider(from);
    }
    bool ends = from->ended && !from->cut && !queue_len(&from->in);
    return (ends ? stream_finish(to) : stream_flush(to)) || changed;
}

bool relay_pump(struct stream *a, struct stream *b) {
    bool changed = pass(a, b);
    return pass(b, a) || changed;
}

static bool has_failed(const struct stream *side, const struct stream *other) {
    return (side->cut || side->broken) && (is_passed_on(side, other) || other->broken);
}

bool relay_is_over(const struct stream *a, const struct stream *b) {
    return (a->shut && b->shut) || has_failed(a, b) || has_failed(b, a);
}
