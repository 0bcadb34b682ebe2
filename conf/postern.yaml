# A config for one person's machine. Copy it to ~/.config/postern/postern.yaml, keep what you
# need, and run `postern check`. Every key is optional; `man postern.yaml` lists them all.

credentials:
  - id: github
    hosts: [api.github.com]        # Exact hosts, on port 443 unless written host:port.
    prefix: "Bearer "
    from: {file: ~/.secrets/github}  # Or {env: NAME}, or {command: [gh, auth, token]}.

profiles:
  default:
    credentials: [github]
    network:
      default: allow               # For public hosts that no rule names.
      deny: [pastebin.com, "*.pastebin.com"]
      allow_ranges: []             # Private ranges to open, such as 10.20.0.0/16.
