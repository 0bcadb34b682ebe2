# A config for one person's machine. Copy it to ~/.config/postern/postern.yaml, keep what you
# need, and run `postern check`. Every key is optional; `man postern.yaml` lists them all.

# To lend a token, put it in this file, and list its id in the profile below.
# credentials:
#   - {preset: github, from: {file: ~/.config/postern/secrets/github}}

profiles:
  default:
    # credentials: [github]
    network:
      default: allow               # For public hosts that no rule names: allow, ask, audit or deny.
      deny: [pastebin.com, "*.pastebin.com"]
      allow_ranges: []             # Private ranges to open, such as 10.20.0.0/16.
      direct: []                   # Other protocols, such as "ssh://github.com:22".
      host_ports: []               # Ports of this machine's loopback that a run may reach.
    filesystem:
      mode: open                   # Or workspace-write, or workspace-only.
      hide: []                     # Such as .env.
