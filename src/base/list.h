/* A circular, intrusive list. The head and the members have the same type. */
#pragma once

#include "base/macros.h"

struct list {
    struct list *next, *prev;
};

static inline void list_init(struct list *list) { list->next = list->prev = list; }

/* For a head: it has no members. For a member: it is on no list. */
static inline bool list_is_empty(const struct list *list) { return list->next == list; }

static inline void list_append(struct list *head, struct list *member) {
    member->prev = head->prev;
    member->next = head;
    head->prev->next = member;
    head->prev = member;
}

/* Safe on a member that is on no list. */
static inline void list_remove(struct list *member) {
    member->prev->next = member->next;
    member->next->prev = member->prev;
    list_init(member);
}

/* Takes the first member off a list that has one. */
static inline struct list *list_pop(struct list *head) {
    struct list *first = head->next;
    head->next = first->next;
    first->next->prev = head;
    list_init(first);
    return first;
}

/* The body may remove the current member, and no other. */
#define LIST_EACH(at, head)                                                   \
    for (struct list *at = (head)->next, *at##_next = at->next; at != (head); \
         at = at##_next, at##_next = at->next)
