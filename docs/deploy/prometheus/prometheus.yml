# The rules in alerts.yml find the daemons by these two job names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: raftmr-coordinator
    static_configs:
      - targets: [host1:7101, host2:7101, host3:7101]
  - job_name: raftmr-worker
    static_configs:
      - targets: [host4:7201, host5:7201]
