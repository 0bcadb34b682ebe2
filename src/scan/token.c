#include "scan/token.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <endian.h>
#include <pcre2.h>
#include <pthread.h>
#include <stdatomic.h>

#include "scan/simd.h"

#define ALNUM "[A-Za-z0-9]"
#define WORD "[A-Za-z0-9_-]"
#define BASE64 "[A-Za-z0-9+/]"
#define EDGE "(?<!" ALNUM ")"
#define END "(?!" ALNUM ")"
/* Prose and identifiers can begin like a key, but have no digit. */
#define MIXED "(?=" WORD "{0,100}[0-9])"

/* A form writes a space as "+". */
static const struct token_format formats[] = {
    {"a private key", TOKEN_PRIVATE_KEY, "", "-----BEGIN",
     "-----BEGIN[ +][A-Z0-9 +]{0,24}PRIVATE[ +]KEY(?:[ +]BLOCK)?-----\\s{0,32}"
     "(?:[A-Za-z-]{4,12}:[^\\n]{1,80}\\s{1,32}){0,3}"
     "(" BASE64 "{16}[A-Za-z0-9+/=\\s]{0,240}|" BASE64 "{4,15}(?==?=?\\s{1,32}-----END))"},
    {"a private key", TOKEN_PRIVATE_KEY, "", "AGE-SECRET-KEY-",
     "AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{58}"},
    /* A presigned URL shows the key's id, which is then no secret. */
    {"an AWS access key", TOKEN_KEY, "amazonaws.com", "AKIA ASIA",
     EDGE "(?<!Credential=|AccessKeyId=)A[KS]IA[A-Z0-9]{16}" END "(?!/[0-9]{8}/)"},
    {"an AWS secret key", TOKEN_KEY, "", "secret_access_key SECRET_ACCESS_KEY SecretAccessKey",
     "\\w{15,17}[\"' +]{0,4}[=:][\"' ]{0,4}(" BASE64 "{40})" END},
    {"an Amazon Bedrock key", TOKEN_KEY, "", "ABSKQmVk bedrock-api-key-",
     "(?:ABSKQmVkcm9ja0FQSUtleS|bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t)" BASE64 "{40,700}"},
    /* An app's token may hold a JWT. */
    {"a GitHub token", TOKEN_KEY, "github.com githubusercontent.com", "ghs_",
     "ghs_(?:[0-9]{1,12}_|(?=[\\w.-]{100})" MIXED ")[\\w.-]{35,720}" WORD},
    {"a GitHub token", TOKEN_KEY, "github.com githubusercontent.com", "ghp_ gho_ ghu_ ghs_ ghr_",
     "gh._" ALNUM "{36,251}"},
    {"a GitHub token", TOKEN_KEY, "github.com", "github_pat_", "github_pat_" MIXED "\\w{60,244}"},
    /* So may a job's. */
    {"a GitLab token", TOKEN_KEY, "gitlab.com", "glcbt-eyJ", EDGE "glcbt-eyJ[\\w.-]{35,720}" WORD},
    {"a GitLab token", TOKEN_KEY, "gitlab.com",
     "glpat- gldt- glrt- glptt- gloas- glcbt- glft- glsoat- glffct- glrtr- glwt-",
     EDGE "gl[a-z]{2,4}-" WORD "{20,250}"},
    /* These start like words, so each has its exact length. */
    {"a GitLab token", TOKEN_KEY, "gitlab.com", "glagent- glimt-",
     EDGE "gl(?:agent-" MIXED WORD "{50}|imt-" MIXED ALNUM "{25})(?!" WORD ")"},
    {"a Slack token", TOKEN_KEY, "slack.com", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp- xwfp-",
     EDGE "x...-[0-9][A-Za-z0-9-]{18,250}"},
    {"a Stripe key", TOKEN_KEY, "stripe.com", "sk_live_ rk_live_", ".k_live_" ALNUM "{20,247}"},
    {"an Anthropic key", TOKEN_KEY, "anthropic.com", "sk-ant-", "sk-ant-" MIXED WORD "{32,250}"},
    {"an OpenAI key", TOKEN_KEY, "openai.com", "sk-",
     EDGE "sk-(?:(?:proj|svcacct|admin)-" MIXED WORD "{32,250}|" MIXED ALNUM "{48}" END ")"},
    {"an OpenRouter key", TOKEN_KEY, "openrouter.ai", "sk-or-v1-", "sk-or-v1-[0-9a-f]{64}"},
    {"a Google API key", TOKEN_KEY, "googleapis.com google.com youtube.com", "AIza",
     EDGE "AIza" WORD "{35}(?!" WORD ")"},
    /* A part of a JWT can end in these letters. */
    {"a Google API key", TOKEN_KEY, "googleapis.com", "AQ.",
     "(?<!" WORD ")AQ\\." MIXED WORD "{40,250}"},
    {"a Groq key", TOKEN_KEY, "groq.com", "gsk_", EDGE "gsk_" ALNUM "{52}" END},
    {"an xAI key", TOKEN_KEY, "x.ai", "xai-", EDGE "xai-" ALNUM "{64,128}" END},
    {"a Perplexity key", TOKEN_KEY, "perplexity.ai", "pplx-", EDGE "pplx-" ALNUM "{48}" END},
    {"a Replicate token", TOKEN_KEY, "replicate.com", "r8_", EDGE "r8_" MIXED ALNUM "{37}" END},
    {"a Shopify token", TOKEN_KEY, "myshopify.com", "shpat_ shpca_ shppa_ shpss_",
     EDGE "shp.._[0-9a-fA-F]{32}" END},
    {"a Google OAuth secret", TOKEN_KEY, "googleapis.com google.com", "GOCSPX- ya29.",
     EDGE "(?:GOCSPX-" WORD "{28}|ya29\\." WORD "{40,250}|ya29\\.[a-z]\\." WORD "{40,720})"},
    {"an npm token", TOKEN_KEY, "npmjs.org", "npm_", EDGE "npm_" ALNUM "{36}" END},
    {"a PyPI token", TOKEN_KEY, "pypi.org", "pypi-AgE", "pypi-AgE" WORD "{50,250}"},
    {"a RubyGems key", TOKEN_KEY, "rubygems.org", "rubygems_", "rubygems_[0-9a-f]{48}" END},
    {"a Hugging Face token", TOKEN_KEY, "huggingface.co", "hf_", EDGE "hf_" ALNUM "{34}" END},
    {"a Docker Hub token", TOKEN_KEY, "docker.com docker.io", "dckr_pat_ dckr_oat_",
     "dckr_.at_" WORD "{27,64}"},
    {"a SendGrid key", TOKEN_KEY, "sendgrid.com", "SG.", EDGE "SG\\." WORD "{22}\\." WORD "{43}"},
    {"a DigitalOcean token", TOKEN_KEY, "digitalocean.com", "dop_v1_ doo_v1_ dor_v1_",
     "do._v1_[0-9a-f]{64}"},
    {"a Vault token", TOKEN_KEY, "", "hvs. hvb. hvr.", EDGE "hv.\\." MIXED WORD "{24,250}"},
    {"an Azure storage key", TOKEN_KEY, "", "AccountKey=", "AccountKey=(" BASE64 "{86})=="},
    {"a connection string with a password", TOKEN_PASSWORD, "", "://",
     "(?<=" ALNUM
     ")://[^\\s:/@\"'<>]{0,64}:(?![0-9]{1,5}[?#,])([^\\s/\"]{3,128})@[A-Za-z0-9[][\\w.:-]{0,128}"},
    {"a connection string with a password", TOKEN_PASSWORD, "",
     ";Password= ;password= ;Pwd= ;PWD=", ";\\w{3,8}=([^\\s;\"'&]{4,128})"},
    {"lines of /etc/passwd", TOKEN_ACCOUNTS, "",
     ":x: :*:", "(?<=[a-z0-9_]):.:[0-9]{1,10}:[0-9]{1,10}:[^:\\n]{0,128}:/[^:\\n]{0,128}:/"},
    {"lines of /etc/shadow", TOKEN_ACCOUNTS, "", ":$1$ :$5$ :$6$ :$y$ :$2b$",
     "(?<=[a-z0-9_]):(\\$[A-Za-z0-9./$=]{24,160}):[0-9]{1,6}:"},
};

#define STARTS_MAX 128
#define FILTER_BITS 15

static struct start {
    struct str text;
    const struct token_format *format;
} starts[STARTS_MAX];
static size_t start_count;
/* For the hash of each start's first three bytes: one more than the index of the first such. */
static uint8_t prefilter[1 << FILTER_BITS];
static uint8_t by_initial[256]; /* The same, for its first byte. */
static struct simd_starts vector_prefilter;
static pcre2_code *_Atomic compiled[COUNT(formats)];

static inline uint32_t hash_word(uint32_t word) {
    return word * 0x3779b100U >> (32 - FILTER_BITS); /* The top byte falls out. */
}

static inline uint32_t hash_three(const char *at) {
    uint32_t word = 0;
    memcpy(&word, at, 3);
    return hash_word(le32toh(word));
}

/* Whether a start may lie at any of the next four places. It reads eight bytes. */
static inline bool is_worth_a_look(const char *at) {
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    bytes = le64toh(bytes);
    return prefilter[hash_word((uint32_t)bytes)] | prefilter[hash_word((uint32_t)(bytes >> 8))] |
           prefilter[hash_word((uint32_t)(bytes >> 16))] |
           prefilter[hash_word((uint32_t)(bytes >> 24))];
}

/* They are kept in the order of their first three bytes, and then in that of the table. */
static void add_start(struct start start) {
    if (start_count == STARTS_MAX) abort();
    size_t at = start_count++;
    for (; at && memcmp(starts[at - 1].text.ptr, start.text.ptr, 3) > 0; at--)
        starts[at] = starts[at - 1];
    starts[at] = start;
}

static void fill_prefilter(void) {
    for (size_t i = 0; i < COUNT(formats); i++)
        for (struct str rest = str_of(formats[i].starts); rest.len;)
            add_start((struct start){str_take(&rest, ' '), &formats[i]});
    for (size_t i = start_count; i-- > 0;) {
        struct str text = starts[i].text;
        by_initial[(unsigned char)text.ptr[0]] = prefilter[hash_three(text.ptr)] = (uint8_t)(i + 1);
        simd_add_start(&vector_prefilter, (unsigned)(i * SIMD_BUCKETS / start_count), text);
    }
}

static const pcre2_code *code_of(const struct token_format *format) {
    pcre2_code *_Atomic *slot = &compiled[format - formats];
    pcre2_code *known = *slot;
    if (known) return known;
    int failure;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)format->pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_ANCHORED, &failure, &offset, NULL);
    if (!code) return NULL;
    /* Where executable memory is forbidden this fails, and the interpreter does the work. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
    if (atomic_compare_exchange_strong(slot, &known, code)) return code;
    pcre2_code_free(code);
    return known;
}

static bool has_word(struct str text, const char *words) {
    for (struct str rest = str_of(words); rest.len;)
        if (str_ifind(text, str_take(&rest, ' ')) != SIZE_MAX) return true;
    return false;
}

static bool is_example(const struct token *token) {
    struct str secret = token->secret;
    if (token->format->kind == TOKEN_KEY)
        return has_word(secret, "example xxxxxxxx your_ your- placeholder redacted "
                                "16C7e42F292c6912E7710c838347Ae178B4a");
    if (token->format->kind != TOKEN_PASSWORD) return false;
    if (char_in(secret.ptr[0], "$<{[%") && char_in(secret.ptr[secret.len - 1], ">}])%"))
        return true;
    bool is_variable = secret.ptr[0] == '$';
    for (size_t i = 1; i < secret.len; i++)
        is_variable &= secret.ptr[i] == '_' || char_is_upper(secret.ptr[i]);
    return is_variable || has_word(secret, "*** xxxx your_ your- redacted") ||
           str_iin(secret, "password passwd pass pwd secret changeme example mypassword "
                           "yourpassword mysecretpassword postgres guest xxx ...");
}

static enum token_search match(const struct token_format *format, struct str text, size_t at,
                               bool is_whole, struct token *token) {
    const pcre2_code *code = code_of(format);
    pcre2_match_data *data = code ? pcre2_match_data_create(2, NULL) : NULL;
    if (!data) return TOKEN_FAILED;
    int groups = pcre2_match(code, (PCRE2_SPTR)text.ptr, text.len, at,
                             is_whole ? 0 : PCRE2_PARTIAL_HARD, data, NULL);
    if (groups > 0) {
        const size_t *bounds = pcre2_get_ovector_pointer(data),
                     *part = bounds + (groups > 1 ? 2 : 0);
        *token = (struct token){format, at, bounds[1], {text.ptr + part[0], part[1] - part[0]}};
    }
    pcre2_match_data_free(data);
    if (groups > 0) return is_example(token) ? TOKEN_NONE : TOKEN_FOUND;
    if (groups == PCRE2_ERROR_PARTIAL) return TOKEN_MAYBE;
    return groups == PCRE2_ERROR_NOMATCH ? TOKEN_NONE : TOKEN_FAILED;
}

static enum token_search try_starts(size_t first, struct str text, size_t at, bool is_whole,
                                    struct token *token) {
    struct str rest = str_skip(text, at);
    for (const struct start *start = starts + first; start < starts + start_count; start++) {
        if ((unsigned char)start->text.ptr[0] > (unsigned char)rest.ptr[0]) break;
        if (start->text.ptr[0] != rest.ptr[0]) continue;
        enum token_search result = TOKEN_NONE;
        if (str_starts(rest, start->text)) result = match(start->format, text, at, is_whole, token);
        else if (!is_whole && str_starts(start->text, rest)) result = TOKEN_MAYBE;
        token->start = at;
        if (result != TOKEN_NONE) return result;
    }
    return TOKEN_NONE;
}

enum token_search token_find(struct str text, size_t from, bool is_whole, struct token *token) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_prefilter);
    enum token_search result;
    size_t at = from;
    bool has_simd = simd_is_on();
    for (; at + 3 <= text.len; at++) {
        if (has_simd && at + SIMD_TAIL <= text.len)
            at = simd_skip_to_start(&vector_prefilter, text, at);
        while ((!has_simd || at + SIMD_TAIL >= text.len) && at + 8 <= text.len &&
               !is_worth_a_look(text.ptr + at))
            at += 4;
        size_t first = prefilter[hash_three(text.ptr + at)];
        if (first && (result = try_starts(first - 1, text, at, is_whole, token))) return result;
    }
    for (; !is_whole && at < text.len; at++) {
        size_t first = by_initial[(unsigned char)text.ptr[at]];
        if (first && (result = try_starts(first - 1, text, at, is_whole, token))) return result;
    }
    return TOKEN_NONE;
}
