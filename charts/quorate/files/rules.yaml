# The alerts, as a Prometheus rule file. They expect the labels of templates/pod-monitors.yaml.
# The chart gives each a runbook_url. Each needs an entry in docs/runbook.md and a test in
# e2e/monitoring/alerts.yaml.
groups:
  - name: quorate-resources
    rules:
      - alert: QuorateNotAvailable
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="Available"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not serving, or cannot be supervised."
      - alert: QuorateNotReady
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="Ready"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has not been Ready for 15 minutes."
      - alert: QuorateNotConsistent
        expr: |
          max by (namespace, kind, name) (quorate_operator_condition{condition="Consistent"}) == 0
          and on (namespace, kind, name) quorate_operator_condition{condition="Available"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The members of {{ $labels.namespace }}/{{ $labels.name }} have diverged, or cannot all be compared."
      - alert: QuorateNotSpread
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="Spread"}) == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} may not survive the loss of one node."
      - alert: QuorateNotBackedUp
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="BackedUp"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The backups of {{ $labels.namespace }}/{{ $labels.name }} are failing or missing."
      # A divergence is often repaired between two scrapes, and then this is its only trace. The
      # counter is born at 1, which increase() misses. A gap in the scrapes is no birth.
      - alert: QuorateMemberRebuilt
        expr: |
          sum by (kind) (
            increase(quorate_operator_actions_total{reason="MemberRevoked"}[15m]) > 0
            or (
              quorate_operator_actions_total{reason="MemberRevoked"}
              unless last_over_time(quorate_operator_actions_total{reason="MemberRevoked"}[1d] offset 15m)
            )
          )
        labels: {severity: warning}
        annotations:
          summary: "A member of a {{ $labels.kind }} was voted out to be rebuilt: it diverged, lied, or lost its data."

  - name: quorate-members
    rules:
      - alert: QuorateMemberDown
        expr: max by (namespace, kind, name, pod) (up{job="quorate-members"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} cannot be scraped."
      - alert: QuorateNoLeader
        expr: max by (namespace, kind, name) (quorate_has_leader{role=~"store|gateway|sequencer"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The members of {{ $labels.namespace }}/{{ $labels.name }} know no leader."
      - alert: QuorateLeaderFlapping
        expr: max by (namespace, kind, name) (increase(quorate_leader_changes_total[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} keeps changing its leader."
      - alert: QuorateMemberDamaged
        expr: max by (namespace, kind, name, pod) (max_over_time(quorate_damaged[15m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has found damage to its data."
      - alert: QuorateReplicaLying
        expr: max by (namespace, kind, name, replica) (max_over_time(quorate_replica_strikes[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.replica }} has given wrong replies."
      # The count stands still while there are no requests, even if the replica is back.
      - alert: QuorateReplicaSilent
        expr: |
          max by (namespace, kind, name, replica) (
            quorate_replica_silences > 10 and delta(quorate_replica_silences[5m]) > 0
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.replica }} gives no replies."
      - alert: QuorateFrontEndOutOfTouch
        expr: max by (namespace, kind, name, pod) (quorate_in_touch) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} cannot answer requests."
      # A store fills its quota with history, and gives that up as it needs room.
      - alert: QuorateQuotaNearlyFull
        expr: max by (namespace, kind, name) (quorate_live_bytes / quorate_quota_bytes) > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: &quota "{{ $labels.namespace }}/{{ $labels.name }} has used {{ $value | humanizePercentage }} of its quota."
      - alert: QuorateQuotaFull
        expr: max by (namespace, kind, name) (quorate_live_bytes / quorate_quota_bytes) > 0.95
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: *quota
      - alert: QuorateSlowDisk
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, kind, name, pod, le) (rate(quorate_log_sync_seconds_bucket[5m]))
          ) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One sync in a hundred takes {{ $labels.namespace }}/{{ $labels.pod }} {{ $value | humanizeDuration }} or more."
      - alert: QuorateSlowRequests
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, kind, name, operation, le) (rate(quorate_request_seconds_bucket[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One {{ $labels.operation }} in a hundred takes {{ $labels.namespace }}/{{ $labels.name }} {{ $value | humanizeDuration }} or more."
      # The histogram counts only the requests that were answered.
      - alert: QuorateRequestsFailing
        expr: |
          sum by (namespace, kind, name) (rate(quorate_request_failures_total[5m]))
          / (
            sum by (namespace, kind, name) (rate(quorate_request_failures_total[5m]))
            + sum by (namespace, kind, name) (rate(quorate_request_seconds_count[5m]))
          ) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} fails {{ $value | humanizePercentage }} of its requests."
      - alert: QuorateCertificateExpiring
        expr: min by (namespace, kind, name) (quorate_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: &expiry "A member's certificate in {{ $labels.namespace }}/{{ $labels.name }} has {{ $value | humanizeDuration }} left."
      - alert: QuorateCertificateNearlyExpired
        expr: min by (namespace, kind, name) (quorate_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: *expiry
      - alert: QuorateLossyLink
        expr: max by (namespace, kind, name, pod, peer) (quorate_link_loss_ratio) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} misses {{ $value | humanizePercentage }} of the heartbeats of {{ $labels.peer }}."

  - name: quorate-meshes
    rules:
      # A member that is cut off suspects all the others, so one's word is not enough.
      - alert: QuorateMeshMemberSuspected
        expr: |
          count by (namespace, kind, name, member) (quorate_mesh_suspected)
          > on (namespace, kind, name) group_left ()
          count by (namespace, kind, name) (quorate_mesh_members) / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most of the mesh {{ $labels.namespace }}/{{ $labels.name }} suspects {{ $labels.member }}."
      - alert: QuorateMeshLinkCut
        expr: max by (namespace, kind, name, from, to) (quorate_mesh_link_cut)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "In the mesh {{ $labels.namespace }}/{{ $labels.name }}, {{ $labels.to }} does not hear {{ $labels.from }}."

  - name: quorate-operator
    rules:
      - alert: QuorateOperatorDown
        expr: absent(up{job="quorate-operator"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Quorate's operator is down or is not scraped, so nothing is repaired or reported.
      - alert: QuorateOperatorFailing
        expr: sum by (kind, reason) (rate(quorate_operator_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The operator keeps failing to supervise a {{ $labels.kind }}: {{ $labels.reason }}."
      - alert: QuorateOperatorSlow
        expr: |
          histogram_quantile(0.9,
            sum by (kind, le) (rate(quorate_operator_pass_seconds_bucket[5m]))
          ) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One pass in ten over a {{ $labels.kind }} takes {{ $value | humanizeDuration }} or more."
