# Fluent Bit, reading the containers' logs on each node. It must still drop all capabilities,
# turn privilege escalation off and have a seccomp profile.
exceptions:
  # A volume belongs to the pod, so every container of the pod must have one of these images.
  - control: hostPathVolumes
    namespaces: &namespaces [logging]
    images: &images [fluent/fluent-bit, cr.fluentbit.io/fluent/fluent-bit]
    values: [/var/log, /var/log/*, /var/lib/docker/containers, /etc/machine-id]
    reason: the logs are on the node
  - control: runAsNonRoot
    namespaces: *namespaces
    images: *images
    reason: only root can read the log files
  - control: runAsUser
    namespaces: *namespaces
    images: *images
    reason: only root can read the log files
