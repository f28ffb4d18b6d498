image:
  repository: drift-monitor  # build deploy/Dockerfile, and push it to your registry
  tag: ""  # default: the chart's appVersion
  pullSecrets: []

# More than one needs config.kafka.replicas.
replicaCount: 1

# The monitor's config. The chart sets `state_dir` and `http`. Write secrets as ${NAME}.
config:
  kafka:
    bootstrap_servers: kafka:9092
  streams: {}
  #   payments: {topic: payments, domain: fraud}

# A Secret whose key `token` guards the page and the operator commands. Without it, both are refused.
tokenSecret: ""

# Where the ${NAME}s come from, such as [{secretRef: {name: kafka-login}}].
envFrom: []

# For TLS files and reference data.
volumes: []
volumeMounts: []

# Used with a replicaCount of 1. Replicas keep their state in Kafka.
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# The memory limit, unless you give one, is 1Gi and 32Mi for each stream.
resources:
  requests: {cpu: 250m, memory: 512Mi}

nodeSelector: {}
tolerations: []
affinity: {}

# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false  # the rules cover every release that a Prometheus scrapes, so enable them in one
  labels: {}
