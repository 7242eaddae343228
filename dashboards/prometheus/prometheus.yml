global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # hetbench serve
  - job_name: hetbench
    static_configs:
      - targets: ["127.0.0.1:9747"]

  # What hetbench run --push and hetbench export --push have sent.
  - job_name: pushgateway
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:9091"]
