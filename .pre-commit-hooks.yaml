# `language: system`, because pre-commit's Rust support installs only a repository's root package.
- id: picket-check
  name: picket check
  description: Gives the cluster's verdict on Kubernetes manifests. Needs `picket` on the PATH.
  entry: picket check --allow-empty
  language: system
  # A chart's helpers often hold its security contexts.
  files: (?i)\.(ya?ml|json)$|templates/(.*/)?_[^/]*\.tpl$
  # One run, so that Namespaces and the objects in them are seen together.
  require_serial: true
