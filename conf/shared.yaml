# A config for a proxy that a team shares. Off loopback, each client needs a token.

listen: 0.0.0.0:3128
state_dir: /var/lib/postern

clients:
  - {subject: ci, profile: builds, token: {file: /etc/postern/ci.token}}  # From `postern token`.
  - {subject: research, token: {file: /etc/postern/research.token}}

profiles:
  default:
    network:
      default: audit               # Pass, and mark for review.
  builds:
    network:
      default: deny
      allow: [github.com, "*.github.com", registry.npmjs.org, pypi.org, files.pythonhosted.org]
