/* Tells who a client is from its token. */
#pragma once

#include "broker/broker.h"

/* NULL: the broker wants a token, and this is none of its clients'. */
const struct client *auth_by_token(const struct broker *broker, struct str token);
/* From Proxy-Authorization: Bearer, or Basic with the token as the password or as the user alone.
 */
const struct client *auth_by_header(const struct broker *broker, struct str value);
