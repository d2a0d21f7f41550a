# Generated from charts/quorate by `make generate`. Do not edit.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: quorate
  namespace: "quorate-system"
  labels:
    app.kubernetes.io/instance: quorate
    app.kubernetes.io/name: quorate-operator
spec:
  groups:
    - name: quorate-resources
      rules:
      - alert: QuorateNotAvailable
        annotations:
          runbook_url: docs/runbook.md#quoratenotavailable
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not
            serving, or cannot be supervised.'
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="Available"})
          == 0
        for: 2m
        labels:
          severity: critical
      - alert: QuorateNotReady
        annotations:
          runbook_url: docs/runbook.md#quoratenotready
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has
            not been Ready for 15 minutes.'
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="Ready"})
          == 0
        for: 15m
        labels:
          severity: warning
      - alert: QuorateNotConsistent
        annotations:
          runbook_url: docs/runbook.md#quoratenotconsistent
          summary: The members of {{ $labels.namespace }}/{{ $labels.name }} have diverged,
            or cannot all be compared.
        expr: |
          max by (namespace, kind, name) (quorate_operator_condition{condition="Consistent"}) == 0
          and on (namespace, kind, name) quorate_operator_condition{condition="Available"} == 1
        for: 5m
        labels:
          severity: warning
      - alert: QuorateNotSpread
        annotations:
          runbook_url: docs/runbook.md#quoratenotspread
          summary: '{{ $labels.namespace }}/{{ $labels.name }} may not survive the loss
            of one node.'
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="Spread"})
          == 0
        for: 1h
        labels:
          severity: info
      - alert: QuorateNotBackedUp
        annotations:
          runbook_url: docs/runbook.md#quoratenotbackedup
          summary: The backups of {{ $labels.namespace }}/{{ $labels.name }} are failing
            or missing.
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="BackedUp"})
          == 0
        for: 30m
        labels:
          severity: warning
      - alert: QuorateMemberRebuilt
        annotations:
          runbook_url: docs/runbook.md#quoratememberrebuilt
          summary: 'A member of a {{ $labels.kind }} was voted out to be rebuilt: it diverged,
            lied, or lost its data.'
        expr: |
          sum by (kind) (
            increase(quorate_operator_actions_total{reason="MemberRevoked"}[15m]) > 0
            or (
              quorate_operator_actions_total{reason="MemberRevoked"}
              unless last_over_time(quorate_operator_actions_total{reason="MemberRevoked"}[1d] offset 15m)
            )
          )
        labels:
          severity: warning
    - name: quorate-members
      rules:
      - alert: QuorateMemberDown
        annotations:
          runbook_url: docs/runbook.md#quoratememberdown
          summary: '{{ $labels.namespace }}/{{ $labels.pod }} cannot be scraped.'
        expr: max by (namespace, kind, name, pod) (up{job="quorate-members"}) == 0
        for: 10m
        labels:
          severity: warning
      - alert: QuorateNoLeader
        annotations:
          runbook_url: docs/runbook.md#quoratenoleader
          summary: The members of {{ $labels.namespace }}/{{ $labels.name }} know no leader.
        expr: max by (namespace, kind, name) (quorate_has_leader{role=~"store|gateway|sequencer"})
          == 0
        for: 2m
        labels:
          severity: critical
      - alert: QuorateLeaderFlapping
        annotations:
          runbook_url: docs/runbook.md#quorateleaderflapping
          summary: '{{ $labels.namespace }}/{{ $labels.name }} keeps changing its leader.'
        expr: max by (namespace, kind, name) (increase(quorate_leader_changes_total[15m]))
          > 5
        for: 5m
        labels:
          severity: warning
      - alert: QuorateMemberDamaged
        annotations:
          runbook_url: docs/runbook.md#quoratememberdamaged
          summary: '{{ $labels.namespace }}/{{ $labels.pod }} has found damage to its
            data.'
        expr: max by (namespace, kind, name, pod) (max_over_time(quorate_damaged[15m]))
          == 1
        labels:
          severity: warning
      - alert: QuorateReplicaLying
        annotations:
          runbook_url: docs/runbook.md#quoratereplicalying
          summary: '{{ $labels.namespace }}/{{ $labels.replica }} has given wrong replies.'
        expr: max by (namespace, kind, name, replica) (max_over_time(quorate_replica_strikes[15m]))
          > 0
        labels:
          severity: critical
      - alert: QuorateReplicaSilent
        annotations:
          runbook_url: docs/runbook.md#quoratereplicasilent
          summary: '{{ $labels.namespace }}/{{ $labels.replica }} gives no replies.'
        expr: |
          max by (namespace, kind, name, replica) (
            quorate_replica_silences > 10 and delta(quorate_replica_silences[5m]) > 0
          )
        for: 10m
        labels:
          severity: warning
      - alert: QuorateFrontEndOutOfTouch
        annotations:
          runbook_url: docs/runbook.md#quoratefrontendoutoftouch
          summary: '{{ $labels.namespace }}/{{ $labels.pod }} cannot answer requests.'
        expr: max by (namespace, kind, name, pod) (quorate_in_touch) == 0
        for: 5m
        labels:
          severity: warning
      - alert: QuorateQuotaNearlyFull
        annotations:
          runbook_url: docs/runbook.md#quoratequotanearlyfull
          summary: '{{ $labels.namespace }}/{{ $labels.name }} has used {{ $value | humanizePercentage
            }} of its quota.'
        expr: max by (namespace, kind, name) (quorate_live_bytes / quorate_quota_bytes)
          > 0.85
        for: 15m
        labels:
          severity: warning
      - alert: QuorateQuotaFull
        annotations:
          runbook_url: docs/runbook.md#quoratequotafull
          summary: '{{ $labels.namespace }}/{{ $labels.name }} has used {{ $value | humanizePercentage
            }} of its quota.'
        expr: max by (namespace, kind, name) (quorate_live_bytes / quorate_quota_bytes)
          > 0.95
        for: 2m
        labels:
          severity: critical
      - alert: QuorateSlowDisk
        annotations:
          runbook_url: docs/runbook.md#quorateslowdisk
          summary: One sync in a hundred takes {{ $labels.namespace }}/{{ $labels.pod
            }} {{ $value | humanizeDuration }} or more.
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, kind, name, pod, le) (rate(quorate_log_sync_seconds_bucket[5m]))
          ) > 0.1
        for: 10m
        labels:
          severity: warning
      - alert: QuorateSlowRequests
        annotations:
          runbook_url: docs/runbook.md#quorateslowrequests
          summary: One {{ $labels.operation }} in a hundred takes {{ $labels.namespace
            }}/{{ $labels.name }} {{ $value | humanizeDuration }} or more.
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, kind, name, operation, le) (rate(quorate_request_seconds_bucket[5m]))
          ) > 1
        for: 10m
        labels:
          severity: warning
      - alert: QuorateRequestsFailing
        annotations:
          runbook_url: docs/runbook.md#quoraterequestsfailing
          summary: '{{ $labels.namespace }}/{{ $labels.name }} fails {{ $value | humanizePercentage
            }} of its requests.'
        expr: |
          sum by (namespace, kind, name) (rate(quorate_request_failures_total[5m]))
          / (
            sum by (namespace, kind, name) (rate(quorate_request_failures_total[5m]))
            + sum by (namespace, kind, name) (rate(quorate_request_seconds_count[5m]))
          ) > 0.05
        for: 10m
        labels:
          severity: warning
      - alert: QuorateCertificateExpiring
        annotations:
          runbook_url: docs/runbook.md#quoratecertificateexpiring
          summary: A member's certificate in {{ $labels.namespace }}/{{ $labels.name }}
            has {{ $value | humanizeDuration }} left.
        expr: min by (namespace, kind, name) (quorate_certificate_expiry_timestamp_seconds)
          - time() < 30 * 86400
        for: 15m
        labels:
          severity: warning
      - alert: QuorateCertificateNearlyExpired
        annotations:
          runbook_url: docs/runbook.md#quoratecertificatenearlyexpired
          summary: A member's certificate in {{ $labels.namespace }}/{{ $labels.name }}
            has {{ $value | humanizeDuration }} left.
        expr: min by (namespace, kind, name) (quorate_certificate_expiry_timestamp_seconds)
          - time() < 7 * 86400
        for: 15m
        labels:
          severity: critical
      - alert: QuorateLossyLink
        annotations:
          runbook_url: docs/runbook.md#quoratelossylink
          summary: '{{ $labels.namespace }}/{{ $labels.pod }} misses {{ $value | humanizePercentage
            }} of the heartbeats of {{ $labels.peer }}.'
        expr: max by (namespace, kind, name, pod, peer) (quorate_link_loss_ratio) > 0.1
        for: 15m
        labels:
          severity: warning
    - name: quorate-meshes
      rules:
      - alert: QuorateMeshMemberSuspected
        annotations:
          runbook_url: docs/runbook.md#quoratemeshmembersuspected
          summary: Most of the mesh {{ $labels.namespace }}/{{ $labels.name }} suspects
            {{ $labels.member }}.
        expr: |
          count by (namespace, kind, name, member) (quorate_mesh_suspected)
          > on (namespace, kind, name) group_left ()
          count by (namespace, kind, name) (quorate_mesh_members) / 2
        for: 5m
        labels:
          severity: warning
      - alert: QuorateMeshLinkCut
        annotations:
          runbook_url: docs/runbook.md#quoratemeshlinkcut
          summary: In the mesh {{ $labels.namespace }}/{{ $labels.name }}, {{ $labels.to
            }} does not hear {{ $labels.from }}.
        expr: max by (namespace, kind, name, from, to) (quorate_mesh_link_cut)
        for: 5m
        labels:
          severity: warning
    - name: quorate-operator
      rules:
      - alert: QuorateOperatorDown
        annotations:
          runbook_url: docs/runbook.md#quorateoperatordown
          summary: Quorate's operator is down or is not scraped, so nothing is repaired
            or reported.
        expr: absent(up{job="quorate-operator"} == 1)
        for: 5m
        labels:
          severity: critical
      - alert: QuorateOperatorFailing
        annotations:
          runbook_url: docs/runbook.md#quorateoperatorfailing
          summary: 'The operator keeps failing to supervise a {{ $labels.kind }}: {{ $labels.reason
            }}.'
        expr: sum by (kind, reason) (rate(quorate_operator_failures_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
      - alert: QuorateOperatorSlow
        annotations:
          runbook_url: docs/runbook.md#quorateoperatorslow
          summary: One pass in ten over a {{ $labels.kind }} takes {{ $value | humanizeDuration
            }} or more.
        expr: |
          histogram_quantile(0.9,
            sum by (kind, le) (rate(quorate_operator_pass_seconds_bucket[5m]))
          ) > 5
        for: 15m
        labels:
          severity: warning
