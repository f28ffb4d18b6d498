global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: drift-monitor  # the rules look for this in the job's name
    static_configs:
      - targets: [monitor:9464]
