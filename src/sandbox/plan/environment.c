#include "sandbox/plan/environment.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "sandbox/plan/layout_guards.h"
#include "sandbox/plan/own_names.h"
#include "sandbox/plan/plan.h"

/* Each list is of words that single spaces divide. */
static const char always_passed[] =
    "PATH HOME USER LOGNAME SHELL TERM COLORTERM COLUMNS LINES NO_COLOR LANG LANGUAGE TZ";
static const char of_desktop[] = "DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS "
                                 "SESSION_MANAGER PULSE_SERVER SSH_AUTH_SOCK SSH_AGENT_PID "
                                 "SSH_ASKPASS GPG_AGENT_INFO TMUX STY XDG_CURRENT_DESKTOP "
                                 "DESKTOP_SESSION KDE_FULL_SESSION GNOME_DESKTOP_SESSION_ID "
                                 "MATE_DESKTOP_SESSION_ID";
static const char of_proxy[] = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy";
/* A proxy of the host's is out of reach, and its URL may hold a password. */
static const char of_other_proxies[] =
    "http_proxy https_proxy all_proxy no_proxy ftp_proxy npm_config_proxy npm_config_https_proxy "
    "yarn_http_proxy yarn_https_proxy pip_proxy cargo_http_proxy";
static const char of_bundle[] =
    "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO "
    "CONDA_SSL_VERIFY AWS_CA_BUNDLE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH "
    "NIX_SSL_CERT_FILE HTTPLIB2_CA_CERTS";
static const char of_caches[] = "XDG_CACHE_HOME GOCACHE GOMODCACHE npm_config_cache PIP_CACHE_DIR "
                                "UV_CACHE_DIR YARN_CACHE_FOLDER CARGO_HOME GRADLE_USER_HOME "
                                "DENO_DIR CCACHE_DIR CHROME_CONFIG_HOME";

static struct str name_of(const char *variable) { return str_until(str_of(variable), "="); }

/* A value of NULL removes it. */
static void set_variable(struct strings *variables, struct arena *arena, struct str name,
                         const char *value) {
    size_t kept = 0;
    for (size_t i = 0; i < variables->count; i++)
        if (!str_eq(name_of(variables->items[i]), name))
            variables->items[kept++] = variables->items[i];
    variables->count = kept;
    if (value) ARENA_PUSH(arena, variables, arena_printf(arena, "%.*s=%s", STR_ARG(name), value));
}

static void set_each(struct strings *variables, struct arena *arena, const char *names,
                     const char *value) {
    for (struct str rest = str_of(names); rest.len;)
        set_variable(variables, arena, str_take(&rest, ' '), value);
}

static bool holds_secret(const struct secrets *secrets, const char *variable) {
    for (size_t i = 0; i < secrets->count; i++) {
        const struct secret *secret = secrets->items[i];
        struct str parts[SECRET_PARTS_MAX];
        if (str_eq(name_of(variable), str_of(secret->env))) return true;
        for (size_t left = secret_distinct_parts(secret, parts); left-- > 0;)
            if (str_find(str_of(variable), parts[left]) != SIZE_MAX) return true;
    }
    return false;
}

static bool is_passed(const struct environment_plan *plan, struct arena *arena,
                      const char *variable) {
    const struct confinement *rules = &plan->profile->confinement;
    struct str name = name_of(variable);
    if (holds_secret(&plan->config->secrets, variable) || str_starts(name, STR("POSTERN_")) ||
        str_starts(name, STR("AGENTVIS_BROKER_")) ||
        (rules->mode != MODE_LOCAL_AUDIT && str_iin(name, of_other_proxies)))
        return false;
    for (size_t i = 0; i < rules->env.pass.count; i++)
        if (fnmatch(rules->env.pass.items[i], arena_copy(arena, name), 0) == 0) return true;
    if (str_in(name, of_desktop)) return confinement_shows_desktop(rules);
    return !rules->env.strict || str_in(name, always_passed) || str_starts(name, STR("LC_"));
}

static void set_caches(struct strings *variables, struct arena *arena) {
    /* Playwright keeps its browsers among the caches, and only reads them. */
    const char *caches = path_xdg(arena, "XDG_CACHE_HOME", ".cache");
    const char *browsers = caches ? path_absolute(arena, caches, "ms-playwright") : NULL;
    if (browsers && !getenv("PLAYWRIGHT_BROWSERS_PATH") && access(browsers, F_OK) == 0)
        set_each(variables, arena, "PLAYWRIGHT_BROWSERS_PATH", browsers);
    for (struct str rest = str_of(of_caches); rest.len;) {
        struct str name = str_take(&rest, ' ');
        set_variable(variables, arena, name,
                     arena_printf(arena, CACHE_FOLDER "/%.*s", STR_ARG(name)));
    }
}

/* A toolkit that was told to use Wayland would not look for an X display. */
static void set_display(struct strings *variables, struct arena *arena) {
    set_each(variables, arena,
             "WAYLAND_DISPLAY XAUTHORITY GDK_BACKEND QT_QPA_PLATFORM SDL_VIDEODRIVER "
             "MOZ_ENABLE_WAYLAND ELECTRON_OZONE_PLATFORM_HINT",
             NULL);
    set_each(variables, arena, "XDG_SESSION_TYPE", "x11");
    set_each(variables, arena, "DISPLAY", arena_printf(arena, "127.0.0.1:%d", ISOLATED_DISPLAY));
}

/* As `git -c` passes them on. Agents drop GIT_CONFIG_KEY_0 for its name, and git then fails. */
static void include_git_settings(struct strings *variables, struct arena *arena) {
    struct str others = STR("");
    for (size_t i = 0; i < variables->count; i++) {
        struct str rest = str_of(variables->items[i]);
        if (str_take_prefix(&rest, STR("GIT_CONFIG_PARAMETERS="))) others = rest;
    }
    set_each(variables, arena, "GIT_CONFIG_PARAMETERS",
             arena_printf(arena, "'include.path=" OWN_FOLDER "/" OWN_GIT_SETTINGS "' %.*s",
                          STR_ARG(others)));
}

static void set_network(const struct environment_plan *plan, struct strings *variables,
                        struct arena *arena) {
    if (plan->has_proxy) {
        set_each(variables, arena, of_proxy,
                 arena_printf(arena, "http://127.0.0.1:%d", NETWORK_PROXY_PORT));
        set_each(variables, arena, "NO_PROXY no_proxy", own_names_list(arena));
    }
    if (plan->profile->confinement.mode != MODE_LOCAL_AUDIT)
        set_each(variables, arena, "POSTERN_FETCH AGENTVIS_BROKER_FETCH", FETCH_HELPER);
    if (!plan->has_ca) return;
    set_each(variables, arena, "AGENTVIS_BROWSER_PROXY_SERVER",
             arena_printf(arena, "http://127.0.0.1:%d", NETWORK_PROXY_PORT));
    set_each(variables, arena, "NPM_CONFIG_CAFILE", NULL);
    set_each(variables, arena, "GIT_SSL_CAINFO npm_config_cafile", OWN_FOLDER "/" OWN_NEEDED_ROOTS);
    set_each(variables, arena, of_bundle, OWN_FOLDER "/" OWN_BUNDLE);
    set_each(variables, arena, "NODE_EXTRA_CA_CERTS DENO_CERT", OWN_FOLDER "/" OWN_CA);
    for (size_t i = 0; i < plan->profile->credentials.count; i++) {
        const struct credential *credential = plan->profile->credentials.items[i];
        if (credential->is_withheld) continue;
        set_each(variables, arena, credential->env, credential->placeholder);
        if (!credential->sigv4) continue;
        set_each(variables, arena, "AWS_SECRET_ACCESS_KEY", credential->placeholder);
        set_each(variables, arena, "AWS_SESSION_TOKEN", NULL);
    }
}

struct strings environment_make(const struct environment_plan *plan, struct arena *arena) {
    const struct confinement *rules = &plan->profile->confinement;
    struct strings variables = {0};
    for (char **each = environ; *each; each++)
        if (is_passed(plan, arena, *each)) ARENA_PUSH(arena, &variables, *each);
    /* Under these names the user's own shell is likely to have the real thing. */
    for (size_t i = 0; i < plan->config->credentials.count; i++)
        set_each(&variables, arena, plan->config->credentials.items[i]->env, NULL);
    set_each(&variables, arena, "POSTERN_RUN", plan->run);
    set_each(&variables, arena, "TMPDIR", SCRATCH_FOLDER);
    if (!confinement_shows_desktop(rules)) {
        set_each(&variables, arena, "BROWSER", OWN_FOLDER "/bin/show-url");
        if (getenv("PATH")) /* For xdg-open, where the system has none. */
            set_each(&variables, arena, "PATH",
                     arena_printf(arena, "%s:" OWN_FOLDER "/bin", getenv("PATH")));
        set_each(&variables, arena, "TMUX_TMPDIR", SCRATCH_FOLDER); /* The host's server is shut. */
    }
    /* tar expects that root can give files away. */
    if (geteuid() == 0 && !getenv("TAR_OPTIONS"))
        set_each(&variables, arena, "TAR_OPTIONS", "--no-same-owner");
    if (plan->ssh_agent) set_each(&variables, arena, "SSH_AUTH_SOCK", plan->ssh_agent);
    if (confinement_file_mode(rules) != FILES_OPEN || rules->ephemeral)
        set_caches(&variables, arena);
    if (confinement_isolates_desktop(rules)) set_display(&variables, arena);
    if (plan->has_git_settings) include_git_settings(&variables, arena);
    set_network(plan, &variables, arena);
    for (size_t i = 0; i < rules->env.unset.count; i++)
        set_variable(&variables, arena, str_of(rules->env.unset.items[i]), NULL);
    for (size_t i = 0; i < rules->env.set.count; i++) {
        struct str name = name_of(rules->env.set.items[i]);
        set_variable(&variables, arena, name, name.ptr + name.len + 1);
    }
    return variables;
}
