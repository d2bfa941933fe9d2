# The source of charts/picket/values.schema.json; `make generate` adds the modules' settings schemas.

# Names as the modules check them. In the globs, * and ? count as letters.
syntax:
  - &label {maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
  - &labelGlob {maxLength: 63, pattern: "^[a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?$"}
  - &subdomain '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
  - &subdomainGlob
    maxLength: 253
    pattern: '^[a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?(\.[a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?)*$'
  - &groupGlob
    pattern: '^([a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?(\.[a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?)*)?$'
  - &kindGlob {pattern: "^[A-Z0-9*?]([-A-Za-z0-9*?]*[A-Za-z0-9*?])?$"}
  - &labelKey
    pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?$'
  - &labelValue {pattern: "^([A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?)?$"}
  - &imageGlob
    # [registry/]repository[:tag][@digest]. A dot, a colon or a capital marks a registry, which has no _.
    pattern: '^([-.:\[\]*?A-Za-z0-9]*[.:A-Z][-.:\[\]*?A-Za-z0-9]*/)?[-._*?a-z0-9]+(/[-._*?a-z0-9]+)*(:[-._*?A-Za-z0-9]+)?(@[-:+._*?A-Za-z0-9]+)?$'
    not: {pattern: '^[^/]*(_[^/]*\.|\.[^/]*_)[^/]*/'}
  - &message {pattern: '\S'}
  - &selector
    properties:
      matchLabels: {type: [object, "null"], propertyNames: *labelKey, additionalProperties: *labelValue}
      matchExpressions:
        items:
          properties: {key: *labelKey, values: {items: *labelValue}}
          if: {properties: {operator: {enum: [In, NotIn]}}}
          then: {required: [values], properties: {values: {type: array, minItems: 1}}}
          else: {properties: {values: {maxItems: 0}}}
  - &resource {type: string, pattern: '^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$'}
  - &auditVersion
    description: A served version of the kind. The audit scanner skips a kind without one.
    type: string
    pattern: "^[a-z]([-a-z0-9]*[a-z0-9])?$"

# Merged into each module's schema: what the chart needs besides, and the checks that the module
# makes in code. One bad setting keeps policy-server from starting, so Helm should see it first.
refinements:
  pod-security:
    properties:
      exempt:
        properties:
          namespaces: {items: *labelGlob}
          runtimeClasses: {items: *subdomainGlob}
      workloads:
        items:
          required: [resource]
          # These are built in.
          not:
            anyOf:
              - properties: {group: {const: ""}, kind: {enum: [Pod, PodTemplate, ReplicationController]}}
              - properties: {group: {const: apps}, kind: {enum: [DaemonSet, Deployment, ReplicaSet, StatefulSet]}}
              - properties: {group: {const: batch}, kind: {enum: [CronJob, Job]}}
          properties:
            group: {anyOf: [{const: ""}, {pattern: *subdomain}]}
            kind: {pattern: "^[A-Z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?$"}
            resource: *resource
            auditVersion: *auditVersion
            templates: {items: {pattern: '^(\*|[^.*?\[$/ ]+)(\.(\*|[^.*?\[$/ ]+)){0,31}$'}}
      exceptions:
        items:
          properties:
            namespaces: {items: *labelGlob}
            containers: {items: *labelGlob}
            images: {items: *imageGlob}
  helmchart-block:
    required: [names]
    properties:
      names: {items: *subdomainGlob}
      message: *message
  singleton-name:
    required: [rules]
    properties:
      rules:
        items:
          required: [resource]
          properties:
            group: *groupGlob
            kind: *kindGlob
            resource: *resource
            auditVersion: *auditVersion
            name: {pattern: "^[^/%*?]+$", not: {enum: [".", ".."]}}
            namespace: *label
            message: *message
  delete-guard:
    required: [rules]
    properties:
      rules:
        items:
          required: [resource]
          anyOf: [{required: [names]}, {required: [namespaces]}, {required: [selector]}]
          properties:
            group: *groupGlob
            kind: *kindGlob
            resource: *resource
            names: {items: {pattern: "^[^/%]+$", not: {enum: [".", ".."]}}}
            namespaces: {items: *labelGlob}
            selector: *selector
            unlockAnnotation:
              pattern: '^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?(\.[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?$'
            message: *message
  ca-hint:
    properties:
      namespaceSelector:
        <<: *selector
        # The policy sets this label itself.
        not:
          anyOf:
            - required: [matchLabels]
              properties: {matchLabels: {type: object, required: [picket/ca-hint]}}
            - required: [matchExpressions]
              properties: {matchExpressions: {type: array, contains: {properties: {key: {const: picket/ca-hint}}}}}
      configMap: {maxLength: 63, pattern: *subdomain}
      valuesKey: {maxLength: 253, pattern: '^\.?[-_A-Za-z0-9][-._A-Za-z0-9]*$'}
      valuesPath: {pattern: '^[^.]+(\.[^.]+){0,31}$'}
      helmReleases: {items: *subdomainGlob}

shared:
  - &policy
    enabled: {type: boolean}
    mode: {enum: [monitor, protect]}
    failurePolicy: {enum: ["", Ignore, Fail]}
    policyServer: &server {type: string, maxLength: 63, pattern: *subdomain}
    backgroundAudit: {type: boolean}
  - &podSecurity
    <<: *policy
    settings: {$ref: "#/definitions/pod-security"}
    namespaceSelector: {$ref: "#/definitions/delete-guard/properties/rules/items/properties/selector"}
  - &namespaces {type: array, items: {<<: *labelGlob, type: string}}
  - &digest {type: string, pattern: "^sha256:[0-9a-f]{64}$"}
  - &strings {type: object, additionalProperties: {type: string}}
  - &closed {type: object, additionalProperties: false}

schema:
  <<: *closed
  $schema: http://json-schema.org/draft-07/schema#
  $comment: Generated by `make generate`, from crates/deploy/tests/chart/values.schema.yaml and the modules.
  # Helm drops the default of a key that is left empty. These must not vanish unnoticed.
  required: [policyServer, timeoutSeconds, podSecurity, helmchartBlock, singletonName, deleteGuard, caHint, caSync]
  properties:
    # Helm sets this in a subchart, and a parent chart's `condition` is often `picket.enabled`.
    global: {type: object}
    enabled: {type: boolean, description: Read only by a parent chart's condition.}
    registry:
      type: string
      pattern: '^((registry://|oci://)?[A-Za-z0-9][-.A-Za-z0-9]*(:[0-9]+)?(/[a-z0-9][-._a-z0-9]*)*/?)?$'
    tag: {type: string, pattern: "^([_A-Za-z0-9][-._A-Za-z0-9]{0,127})?$"}
    digests:
      <<: *closed
      properties:
        pod-security: *digest
        helmchart-block: *digest
        singleton-name: *digest
        delete-guard: *digest
        ca-hint: *digest
        picket-ca-sync: *digest
    policyServer: *server
    timeoutSeconds: {type: integer, minimum: 2, maximum: 30}
    podSecurity:
      <<: *closed
      required: [enabled, mode, systemNamespaces]
      properties:
        <<: *podSecurity
        additional:
          type: object
          propertyNames: *label
          additionalProperties: {<<: *closed, properties: *podSecurity}
        systemNamespaces: *namespaces
        extraSystemNamespaces: *namespaces
        presets: {type: array, items: {type: string}}
        presetNamespaces: {type: object, additionalProperties: *namespaces}
    helmchartBlock:
      <<: *closed
      required: [enabled, mode, settings]
      properties: {<<: *policy, settings: {$ref: "#/definitions/helmchart-block"}}
    singletonName:
      <<: *closed
      required: [enabled, mode, settings]
      properties: {<<: *policy, settings: {$ref: "#/definitions/singleton-name"}}
    deleteGuard:
      <<: *closed
      required: [enabled, mode, settings]
      properties: {<<: *policy, settings: {$ref: "#/definitions/delete-guard"}}
    caHint:
      <<: *closed
      required: [enabled, mode]
      properties: {<<: *policy, settings: {$ref: "#/definitions/ca-hint"}}
    caSync:
      <<: *closed
      required: [enabled, secret, key, logLevel]
      properties:
        enabled: {type: boolean}
        secret: {type: string, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"}
        key: {type: string, pattern: "^[-._a-zA-Z0-9]+$"}
        overlap: {type: string, pattern: "^([0-9]+(s|m|h|d|w))*$"}
        prune: {type: boolean}
        image: {type: string}
        imagePullSecrets:
          type: array
          items: {<<: *closed, required: [name], properties: {name: {type: string}}}
        logLevel: {enum: [error, warn, info, debug]}
        resources: {type: object}
        podAnnotations: *strings
        nodeSelector: *strings
        tolerations: {type: array, items: {type: object}}
        priorityClassName: {type: string}
