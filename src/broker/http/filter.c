#include "broker/http/filter.h"

#include "base/budget.h"

void filter_pass_end(struct filter *filter, struct message *in) {
    message_move_end(&filter->out, in);
}

size_t filter_pass(struct filter *filter, struct message *in, size_t max) {
    return message_move(&filter->out, in, max);
}

bool filter_hold(struct filter *filter, size_t size) {
    return budget_hold(BUDGET_BODY, &filter->held, size);
}

bool filter_pass_kept(struct filter *filter, struct str text, size_t *passed) {
    struct str piece = str_first(str_skip(text, *passed), message_room(&filter->out));
    queue_add(&filter->out.body, piece);
    filter->out.bytes += piece.len;
    return (*passed += piece.len) == text.len;
}

void filters_add(struct filter **chain, struct filter *filter) {
    while (*chain) chain = &(*chain)->next;
    *chain = filter;
}

enum filter_state filters_pump(struct filter *chain, struct message *in, bool sender_pauses,
                               bool *changed) {
    enum filter_state state = FILTER_PASSES;
    for (struct filter *filter = chain; filter && state != FILTER_FAILED; filter = filter->next) {
        struct message *out = &filter->out;
        size_t in_len = queue_len(&in->body), out_len = queue_len(&out->body);
        bool ended = out->ended;
        filter->sender_pauses = sender_pauses;
        enum filter_state own = filter->pump(filter, in);
        state = MIN(state, own);
        *changed |= queue_len(&in->body) != in_len || queue_len(&out->body) != out_len ||
                    out->ended != ended;
        in = out;
    }
    return state;
}

bool filters_see_reply(struct filter *chain, struct http_head **head) {
    for (struct filter *filter = chain; filter; filter = filter->next)
        if (filter->see_reply && !filter->see_reply(filter, head)) return false;
    return true;
}

struct message *filters_output(struct filter *chain, struct message *in) {
    for (struct filter *filter = chain; filter; filter = filter->next) in = &filter->out;
    return in;
}

void filters_reopen(struct filter *chain, struct message *in) {
    in->ended = false;
    for (struct filter *filter = chain; filter; filter = filter->next) filter->out.ended = false;
}

void filters_free(struct filter *chain) {
    for (struct filter *next; chain; chain = next) {
        next = chain->next;
        message_clear(&chain->out);
        filter_hold(chain, 0);
        chain->free(chain);
    }
}
