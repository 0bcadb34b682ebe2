#include "sandbox/plan/known_paths_table.h"

/* A variable moves a program's files, but those in the usual place stay as they are. */
#define CONFIG "~/.config $XDG_CONFIG_HOME"
#define DATA "~/.local/share $XDG_DATA_HOME"

const struct known_place known_places[] = {
    {KNOWN_SYSTEM, "/",
     "usr etc bin sbin lib lib32 lib64 libx32 boot opt snap nix var/lib var/spool var/log"},
    {KNOWN_SHARED, "/ /etc ~ ~/snap ~/.var/app . " CONFIG " " DATA " $CHROME_CONFIG_HOME", "."},

    /* Shells and the desktop session */
    {KNOWN_PROTECTED, "~",
     ".bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d .profile .kshrc "
     ".mkshrc .cshrc .tcshrc .login .logout .xinitrc .xserverrc .xprofile .xsession .Xsession "
     ".xsessionrc "
     ".pam_environment .ssh"},
    {KNOWN_PROTECTED, "~ $ZDOTDIR", ".zshrc .zshenv .zprofile .zlogin .zlogout"},
    {KNOWN_PROTECTED, CONFIG,
     "autostart systemd environment.d plasma-workspace/env fish/config.fish fish/conf.d "
     "fish/functions"},
    {KNOWN_PROTECTED, DATA,
     "systemd dbus-1 applications fish/vendor_conf.d fish/vendor_functions.d"},
    {KNOWN_WATCHED, "~", ".tmux.conf .cargo/env .psqlrc"},
    {KNOWN_WATCHED, CONFIG, "tmux/tmux.conf"},

    /* Editors and direnv */
    {KNOWN_PROTECTED, ".",
     ".vscode/tasks.json .vscode/launch.json .vscode/settings.json .vscode/mcp.json "
     ".idea/runConfigurations .zed/tasks.json .zed/debug.json .zed/settings.json "
     ".cursor/mcp.json .cursor/hooks.json .cursor/hooks .cursor/worktrees.json .envrc"},
    {KNOWN_WATCHED, "~/.cursor", "mcp.json hooks.json hooks"},
    {KNOWN_WATCHED, ".", ".cursor/cli.json"},
    {KNOWN_WATCHED, "~", ".vimrc .gvimrc .exrc .vim/vimrc"},
    {KNOWN_WATCHED, CONFIG,
     "zed/settings.json zed/tasks.json zed/debug.json Code/User/mcp.json direnv/direnvrc"},

    /* git. Its hooks and config in the repository are found by repository.c. */
    {KNOWN_WATCHED, "~", ".gitconfig"},
    {KNOWN_WATCHED, CONFIG, "git/config husky/init.sh"},
    {KNOWN_WATCHED, ".", ".husky .githooks"},

    /* Claude Code */
    {KNOWN_PROTECTED, ".", ".mcp.json .claude/settings.json .claude/hooks .claude/commands"},
    {KNOWN_WATCHED, ".", ".claude/settings.local.json .claude/agents .claude/skills"},
    {KNOWN_WATCHED, "~ $CLAUDE_CONFIG_DIR", ".claude.json"},
    {KNOWN_WATCHED, "~/.claude $CLAUDE_CONFIG_DIR", "settings.json hooks commands agents skills"},

    /* Codex */
    {KNOWN_PROTECTED, ".", ".codex/config.toml .codex/hooks.json .codex/hooks .codex/rules"},
    {KNOWN_WATCHED, "~/.codex $CODEX_HOME", "config.toml hooks.json hooks rules .env"},

    /* Gemini CLI */
    {KNOWN_PROTECTED, ".",
     ".gemini/settings.json .gemini/.env .gemini/hooks .gemini/commands .gemini/policies "
     ".gemini/sandbox.bashrc .gemini/sandbox.Dockerfile"},
    {KNOWN_WATCHED, ".", ".gemini/agents .gemini/skills"},
    {KNOWN_WATCHED, "~/.gemini $GEMINI_CLI_HOME/.gemini",
     "settings.json .env hooks commands policies agents extensions"},

    /* opencode, which adds "$schema" to its config */
    {KNOWN_PROTECTED, ".", ".opencode/plugin .opencode/plugins .opencode/tool .opencode/tools"},
    {KNOWN_WATCHED, ".",
     "opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc "
     ".opencode/command .opencode/commands"},
    {KNOWN_WATCHED, "~/.config/opencode $XDG_CONFIG_HOME/opencode ~/.opencode $OPENCODE_CONFIG_DIR",
     "opencode.json opencode.jsonc config.json plugin plugins tool tools command commands"},

    /* Clouds and clusters */
    {KNOWN_KEY_STORE, "~",
     ".aws/credentials .aws/sso .aws/cli/cache .aws/login/cache .aws/boto/cache .boto .s3cfg "
     ".passwd-s3fs .azure .oci .kube/config .vault-token .terraform.d/credentials.tfrc.json"},
    {KNOWN_KEY_STORE, CONFIG, "gcloud doctl"},
    {KNOWN_KEY_STORE,
     "$AWS_SHARED_CREDENTIALS_FILE $AWS_LOGIN_CACHE_DIRECTORY $BOTO_CONFIG $AZURE_CONFIG_DIR "
     "$CLOUDSDK_CONFIG "
     "$GOOGLE_APPLICATION_CREDENTIALS $KUBECONFIG",
     "."},

    /* Forges, registries and databases */
    {KNOWN_KEY_STORE, "~",
     ".netrc .git-credentials .pypirc .gem/credentials .pgpass .dockercfg .huggingface/token"},
    {KNOWN_KEY_STORE, CONFIG,
     "git/credentials gh/hosts.yml hub glab-cli containers/auth.json "
     "helm/registry/config.json pypoetry/auth.toml"},
    {KNOWN_KEY_STORE, DATA, "gem/credentials uv/credentials/credentials.toml"},
    {KNOWN_KEY_STORE, "$XDG_RUNTIME_DIR", "containers/auth.json"},
    {KNOWN_KEY_STORE, "$GLAB_CONFIG_DIR", "config.yml"},
    {KNOWN_KEY_STORE, "$GH_CONFIG_DIR", "hosts.yml"},
    {KNOWN_KEY_STORE, "~/.docker $DOCKER_CONFIG", "config.json"},
    {KNOWN_KEY_STORE, "~/.cargo $CARGO_HOME", "credentials credentials.toml"},
    {KNOWN_KEY_STORE, "~/.cache/huggingface $XDG_CACHE_HOME/huggingface $HF_HOME",
     "token stored_tokens"},
    {KNOWN_KEY_STORE, "$HF_TOKEN_PATH $PGPASSFILE", "."},
    {KNOWN_KEYED_SETTINGS, "~", ".npmrc .yarnrc.yml"},
    {KNOWN_KEYED_SETTINGS, CONFIG, "pnpm/rc"},
    {KNOWN_KEYED_SETTINGS, "$NPM_CONFIG_USERCONFIG $npm_config_userconfig", "."},

    /* Keys and keyrings. SSH keys are known by their content. */
    {KNOWN_KEY_STORE, "~", ".password-store"},
    {KNOWN_KEY_STORE, "~/.gnupg $GNUPGHOME", "private-keys-v1.d secring.gpg"},
    {KNOWN_KEY_STORE, CONFIG, "sops/age/keys.txt"},
    {KNOWN_KEY_STORE, "$SOPS_AGE_KEY_FILE $SOPS_AGE_SSH_PRIVATE_KEY_FILE $PASSWORD_STORE_DIR", "."},
    {KNOWN_KEY_STORE, DATA, "keyrings kwalletd"},
    {KNOWN_KEY_STORE, "/etc", "shadow shadow- gshadow gshadow- ssl/private"},

    /* Browsers. Under snap and Flatpak, each has all its files in one folder. */
    {KNOWN_KEY_STORE, "~", ".mozilla .librewolf .zen .floorp .waterfox"},
    {KNOWN_KEY_STORE, CONFIG " $CHROME_CONFIG_HOME",
     "chromium google-chrome google-chrome-beta google-chrome-unstable google-chrome-canary"},
    {KNOWN_KEY_STORE, "$CHROME_USER_DATA_DIR", "."},
    {KNOWN_KEY_STORE, CONFIG,
     "mozilla librewolf zen BraveSoftware microsoft-edge microsoft-edge-beta microsoft-edge-dev "
     "opera opera-beta opera-developer vivaldi thorium"},
    {KNOWN_KEY_STORE, "~/snap", "firefox chromium brave opera opera-beta opera-developer vivaldi"},
    {KNOWN_KEY_STORE, "~/.var/app",
     "org.mozilla.firefox io.gitlab.librewolf-community org.chromium.Chromium com.google.Chrome "
     "com.brave.Browser com.microsoft.Edge com.vivaldi.Vivaldi com.opera.Opera "
     "app.zen_browser.zen one.ablaze.floorp net.waterfox.waterfox"},
    {0},
};

const struct known_settings known_settings[] = {
    /* A URL such as ext::COMMAND starts a program. */
    {"*/config */config.worktree */.gitconfig", SETTINGS_GIT,
     "user.name user.email user.signingkey init.defaultbranch "
     "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.symlinks "
     "core.ignorecase core.autocrlf core.safecrlf core.eol core.quotepath core.whitespace "
     "core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.excludesfile "
     "extensions.objectformat extensions.worktreeconfig index.sparse index.version feature.* "
     "branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase branch.*.description "
     "branch.*.vscode-merge-base branch.*.gh-merge-base branch.sort branch.autosetup* "
     "remote.*.url remote.*.pushurl remote.*.fetch remote.*.push remote.*.tagopt remote.*.prune "
     "remote.*.prunetags "
     "remote.*.mirror remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved "
     "remote.pushdefault submodule.*.url submodule.*.active submodule.*.branch submodule.*.ignore "
     "submodule.active "
     "submodule.recurse pull.rebase pull.ff push.default push.autosetupremote push.followtags "
     "fetch.prune merge.ff merge.conflictstyle rebase.autostash rebase.autosquash "
     "rebase.updaterefs diff.algorithm diff.renames commit.gpgsign commit.verbose tag.gpgsign "
     "tag.sort gc.auto maintenance.auto maintenance.strategy rerere.* status.* advice.* color.* "
     "core.abbrev core.commentchar core.compression core.precomposeunicode diff.colormoved* "
     "diff.context diff.noprefix diff.renamelimit merge.renamelimit fetch.prunetags log.date "
     "log.decorate log.follow column.* "
     "lfs.repositoryformatversion lfs.*.access lfs.*.locksverify",
     "*url=*::* *remote=*::* remote.pushdefault=*::*"},
    {"*/config.toml", SETTINGS_TOML,
     "model model_reasoning_effort plan_mode_reasoning_effort model_reasoning_summary "
     "model_verbosity personality "
     "service_tier notice.* projects.*.trust_level tui.theme tui.status_line tui.*_nux* "
     "tui.*_done"},
    {"*/.claude.json", SETTINGS_JSON,
     "cached* *Cache *Cache.* *CacheSlots.* oauthAccount.* customApiKeyResponses.* "
     "githubRepoPaths.* "
     "anonymousId installMethod theme editorMode last* seen* projects.*.last* "
     "projects.*.exampleFiles projects.*.history.* officialMarketplaceAutoInstall*",
     "*mcpServers.* *enableAllProjectMcpServers=true", true},
    {"*/settings.json */settings.local.json", SETTINGS_JSON,
     "$schema model model.name theme effortLevel alwaysThinkingEnabled outputStyle "
     "spinnerTipsEnabled ui.* ide.hasSeenNudge security.auth.selectedType"},
    {"*/opencode.json */opencode.jsonc", SETTINGS_JSON, "$schema model small_model theme"},
    {"*.json", SETTINGS_JSON, "$schema"},
    {0},
};

const char known_key_labels[] = "*PRIVATE*KEY* PuTTY-User-Key-File-*";

/* A pattern cannot hold a space, as Chromium's "Crash Reports" does. The last is how pnpm tries
 * each folder above a project for its store. */
const char known_incidental_paths[] =
    "*/__pycache__* */Crash*Reports* */.*_history* */.viminf* */.zcompdump* */.lesshs* "
    "*/.wget-hsts */_tmp_*_*";

const char known_personal_paths[] =
    ".config/* .local/bin/* .aws/config .cargo/config.toml .gradle/gradle.properties "
    ".m2/settings.xml .vim/vimrc";

/* Browsers, desktop libraries and npm's tools keep state among the settings. opencode installs
 * packages there and rewrites its config at each start, and Claude Code registers a URL handler. */
const char known_state_paths[] =
    "*/node_modules */telemetry* *cache* *Cache* *.log *.lock *.db *.sqlite* .config/*chrom* "
    ".config/mozilla .config/dconf .config/pulse .config/configstore .config/*-nodejs "
    ".config/opencode .config/mimeapps.list";
