# Alerts for one raftmr cluster. A dead process serves no metrics, so the rules
# for it use Prometheus's own `up`, or the absence of a series.
groups:
  - name: raftmr
    rules:
      - alert: RaftmrNoLeader
        expr: absent(raftmr_leader == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No coordinator leads, or none can be scraped. Jobs don't advance without a leader.

      - alert: RaftmrNoWorkers
        expr: raftmr_workers == 0 and raftmr_leader == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The cluster has no worker, so jobs wait.

      - alert: RaftmrDown
        expr: up{job=~"raftmr-(coordinator|worker)"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.job }} at {{ $labels.instance }} does not answer."

      # Service discovery may forget a dead worker, and then RaftmrDown can't see it.
      # Remove this rule if the number of workers is meant to vary.
      - alert: RaftmrFewerWorkers
        expr: max(raftmr_workers and raftmr_leader == 1) < max(max_over_time(raftmr_workers[1h]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The cluster is down to {{ $value }} workers, and had more within the last hour."

      - alert: RaftmrVoterUnreachable
        expr: raftmr_voters_reachable < raftmr_voters
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The coordinator at {{ $labels.instance }} does not hear from every voter."

      # A worker is not ready while it drains, which may take ten minutes.
      - alert: RaftmrNotReady
        expr: raftmr_ready == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.job }} at {{ $labels.instance }} is not ready. Its /readyz gives the reason."

      - alert: RaftmrCertificateExpiring
        expr: raftmr_certificate_expiry_timestamp_seconds - time() < 30 * 24 * 3600
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }}, or its authority, expires within 30 days."
