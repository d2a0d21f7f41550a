# Unit tests of the alerts: promtool test rules e2e/monitoring/alerts.yaml
# Each lists all that fires, so the other series in it, and the other alerts, must stay quiet.
rule_files: [../../charts/quorate/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: an outage of any kind, but not an election
    input_series:
      - &operator {series: 'up{job="quorate-operator"}', values: 1x120}
      - series: quorate_operator_condition{namespace="a", kind="PaxosStore", name="kv", condition="Available"}
        values: 1 0x5 1x5
      - series: quorate_operator_condition{namespace="a", kind="BftCluster", name="bft", condition="Available"}
        values: 1 0x5 1x5
      - series: quorate_operator_condition{namespace="a", kind="ReplicatedReservationService", name="rrs", condition="Available"}
        values: 1 0x5 1x5
      - series: quorate_operator_condition{namespace="a", kind="FailureDetectorMesh", name="mesh", condition="Available"}
        values: 1 0x5 1x5
      - series: quorate_operator_condition{namespace="b", kind="PaxosStore", name="kv", condition="Available"}
        values: 1 0 1 0 1x8
    promql_expr_test:
      - {eval_time: 2m, expr: &firing 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})', exp_samples: []}
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateNotAvailable", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1
          - labels: '{alertname="QuorateNotAvailable", namespace="a", kind="BftCluster", name="bft"}'
            value: 1
          - labels: '{alertname="QuorateNotAvailable", namespace="a", kind="ReplicatedReservationService", name="rrs"}'
            value: 1
          - labels: '{alertname="QuorateNotAvailable", namespace="a", kind="FailureDetectorMesh", name="mesh"}'
            value: 1
      - {eval_time: 8m, expr: *firing, exp_samples: []}

  - name: a repair that does not end, but not one that does
    input_series:
      - *operator
      - series: quorate_operator_condition{namespace="a", kind="PaxosStore", name="kv", condition="Ready"}
        values: 0x20
      - series: quorate_operator_condition{namespace="b", kind="PaxosStore", name="kv", condition="Ready"}
        values: 0x10 1x10
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateNotReady", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1

  - name: backups that stay missing, but not one that is retried
    input_series:
      - *operator
      - series: quorate_operator_condition{namespace="a", kind="PaxosStore", name="kv", condition="BackedUp"}
        values: 0x40
      - series: quorate_operator_condition{namespace="b", kind="PaxosStore", name="kv", condition="BackedUp"}
        values: 0x10 1x30
    promql_expr_test:
      - {eval_time: 29m, expr: *firing, exp_samples: []}
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateNotBackedUp", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1

  - name: divergence, but not as an echo of an outage
    input_series:
      - *operator
      - series: quorate_operator_condition{namespace="a", kind="PaxosStore", name="kv", condition="Consistent"}
        values: 0x10
      - series: quorate_operator_condition{namespace="a", kind="PaxosStore", name="kv", condition="Available"}
        values: 1x10
      - series: quorate_operator_condition{namespace="b", kind="PaxosStore", name="kv", condition="Consistent"}
        values: 1x10
      - series: quorate_operator_condition{namespace="b", kind="PaxosStore", name="kv", condition="Available"}
        values: 1x10
      - series: quorate_operator_condition{namespace="a", kind="BftCluster", name="bft", condition="Consistent"}
        values: 0x10
      - series: quorate_operator_condition{namespace="a", kind="BftCluster", name="bft", condition="Available"}
        values: 0x10
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateNotConsistent", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1
          - labels: '{alertname="QuorateNotAvailable", namespace="a", kind="BftCluster", name="bft"}'
            value: 1

  - name: a crowded node
    input_series:
      - *operator
      - series: quorate_operator_condition{namespace="a", kind="PaxosStore", name="kv", condition="Spread"}
        values: 0x70
      - series: quorate_operator_condition{namespace="b", kind="PaxosStore", name="kv", condition="Spread"}
        values: 1x70
    promql_expr_test:
      - {eval_time: 50m, expr: *firing, exp_samples: []}
      - eval_time: 61m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateNotSpread", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1

  - name: the first rebuild and a later one, but not a restart or a gap in the scrapes
    input_series:
      - *operator
      - series: quorate_operator_actions_total{kind="PaxosStore", reason="MemberRevoked"}
        values: _x5 1x24 _x20 1x29 2x30
      - series: quorate_operator_actions_total{kind="BftCluster", reason="MemberRestarted"}
        values: 0+1x110
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateMemberRebuilt", kind="PaxosStore"}'
            value: 1
      - {eval_time: 25m, expr: *firing, exp_samples: []}
      - {eval_time: 52m, expr: *firing, exp_samples: []}
      - eval_time: 82m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateMemberRebuilt", kind="PaxosStore"}'
            value: 1
      - {eval_time: 100m, expr: *firing, exp_samples: []}

  - name: a member that stays down, but not one that restarts
    input_series:
      - *operator
      - series: up{namespace="a", kind="PaxosStore", name="kv", job="quorate-members", pod="p0"}
        values: 0x15
      - series: up{namespace="a", kind="PaxosStore", name="kv", job="quorate-members", pod="p1"}
        values: 0x3 1x12
      - series: up{job="other"}
        values: 0x15
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateMemberDown", namespace="a", kind="PaxosStore", name="kv", pod="p0"}'
            value: 1

  - name: no leader, but not one member that is cut off
    input_series:
      - *operator
      - series: quorate_has_leader{namespace="a", kind="PaxosStore", name="kv", role="store", pod="p0"}
        values: 0x5
      - series: quorate_has_leader{namespace="b", kind="PaxosStore", name="kv", role="store", pod="p0"}
        values: 0x5
      - series: quorate_has_leader{namespace="b", kind="PaxosStore", name="kv", role="store", pod="p1"}
        values: 1x5
      - series: quorate_has_leader{namespace="a", kind="ReplicatedReservationService", name="rrs", role="sequencer", pod="p0"}
        values: 0x5
      - series: quorate_has_leader{namespace="a", kind="ReplicatedReservationService", name="rrs", role="replica", pod="p1"}
        values: 1x5
      - series: quorate_has_leader{namespace="a", kind="BftCluster", name="bft", role="gateway", pod="p0"}
        values: 0x5
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateNoLeader", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1
          - labels: '{alertname="QuorateNoLeader", namespace="a", kind="ReplicatedReservationService", name="rrs"}'
            value: 1
          - labels: '{alertname="QuorateNoLeader", namespace="a", kind="BftCluster", name="bft"}'
            value: 1

  - name: endless elections, but not a rolling restart
    input_series:
      - *operator
      - series: quorate_leader_changes_total{namespace="a", kind="PaxosStore", name="kv"}
        values: 0+1x20
      - series: quorate_leader_changes_total{namespace="b", kind="PaxosStore", name="kv"}
        values: 1 2 3 1x17
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateLeaderFlapping", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1

  - name: damage that one scrape saw
    input_series:
      - *operator
      - series: quorate_damaged{namespace="a", kind="PaxosStore", name="kv", pod="p0"}
        values: 0 0 1 0x20
      - series: quorate_damaged{namespace="a", kind="PaxosStore", name="kv", pod="p1"}
        values: 0x23
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateMemberDamaged", namespace="a", kind="PaxosStore", name="kv", pod="p0"}'
            value: 1
      - {eval_time: 20m, expr: *firing, exp_samples: []}

  - name: a lie that one scrape saw
    input_series:
      - *operator
      - series: quorate_replica_strikes{namespace="a", kind="BftCluster", name="bft", replica="r0"}
        values: 0 0 3 0x20
      - series: quorate_replica_strikes{namespace="a", kind="BftCluster", name="bft", replica="r1"}
        values: 0x23
      - series: quorate_replica_strikes{namespace="a", kind="ReplicatedReservationService", name="rrs", replica="r2"}
        values: 0 0 1 0x20
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateReplicaLying", namespace="a", kind="BftCluster", name="bft", replica="r0"}'
            value: 1
          - labels: '{alertname="QuorateReplicaLying", namespace="a", kind="ReplicatedReservationService", name="rrs", replica="r2"}'
            value: 1
      - {eval_time: 20m, expr: *firing, exp_samples: []}

  - name: a replica that withholds its replies, but not an old count
    input_series:
      - *operator
      - series: quorate_replica_silences{namespace="a", kind="BftCluster", name="bft", replica="r0"}
        values: 0+50x20
      - series: quorate_replica_silences{namespace="a", kind="BftCluster", name="bft", replica="r1"}
        values: 500x20
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateReplicaSilent", namespace="a", kind="BftCluster", name="bft", replica="r0"}'
            value: 1

  - name: a front end that is out of touch
    input_series:
      - *operator
      - series: quorate_in_touch{namespace="a", kind="ReplicatedReservationService", name="rrs", pod="p0"}
        values: 0x10
      - series: quorate_in_touch{namespace="a", kind="ReplicatedReservationService", name="rrs", pod="p1"}
        values: 0 1x9
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateFrontEndOutOfTouch", namespace="a", kind="ReplicatedReservationService", name="rrs", pod="p0"}'
            value: 1

  - name: a filling quota
    input_series:
      - *operator
      - series: quorate_live_bytes{namespace="a", kind="PaxosStore", name="kv"}
        values: 90x30
      - series: quorate_quota_bytes{namespace="a", kind="PaxosStore", name="kv"}
        values: 100x30
      - series: quorate_live_bytes{namespace="b", kind="PaxosStore", name="kv"}
        values: 80x30
      - series: quorate_quota_bytes{namespace="b", kind="PaxosStore", name="kv"}
        values: 100x30
      - series: quorate_live_bytes{namespace="a", kind="ReplicatedReservationService", name="rrs"}
        values: 90x20 99x10
      - series: quorate_quota_bytes{namespace="a", kind="ReplicatedReservationService", name="rrs"}
        values: 100x30
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateQuotaNearlyFull", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1
          - labels: '{alertname="QuorateQuotaNearlyFull", namespace="a", kind="ReplicatedReservationService", name="rrs"}'
            value: 1
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateQuotaNearlyFull", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1
          - labels: '{alertname="QuorateQuotaNearlyFull", namespace="a", kind="ReplicatedReservationService", name="rrs"}'
            value: 1
          - labels: '{alertname="QuorateQuotaFull", namespace="a", kind="ReplicatedReservationService", name="rrs"}'
            value: 1

  - name: a slow disk, but not a rare slow sync
    input_series:
      - *operator
      - series: quorate_log_sync_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", pod="p0", le="0.064"}
        values: 0+950x25
      - series: quorate_log_sync_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", pod="p0", le="0.512"}
        values: 0+1000x25
      - series: quorate_log_sync_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", pod="p0", le="+Inf"}
        values: 0+1000x25
      - series: quorate_log_sync_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", pod="p1", le="0.064"}
        values: 0+995x25
      - series: quorate_log_sync_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", pod="p1", le="0.512"}
        values: 0+1000x25
      - series: quorate_log_sync_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", pod="p1", le="+Inf"}
        values: 0+1000x25
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateSlowDisk", namespace="a", kind="PaxosStore", name="kv", pod="p0"}'
            value: 1

  - name: slow writes beside quick reads
    input_series:
      - *operator
      - series: quorate_request_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", operation="write", le="0.512"}
        values: 0+950x25
      - series: quorate_request_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", operation="write", le="2.048"}
        values: 0+1000x25
      - series: quorate_request_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", operation="write", le="+Inf"}
        values: 0+1000x25
      - series: quorate_request_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", operation="read", le="0.512"}
        values: 0+995x25
      - series: quorate_request_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", operation="read", le="2.048"}
        values: 0+1000x25
      - series: quorate_request_seconds_bucket{namespace="a", kind="PaxosStore", name="kv", operation="read", le="+Inf"}
        values: 0+1000x25
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateSlowRequests", namespace="a", kind="PaxosStore", name="kv", operation="write"}'
            value: 1

  - name: a tenth of the requests fail, or all, but not a hundredth
    input_series:
      - *operator
      - series: quorate_request_failures_total{namespace="a", kind="PaxosStore", name="kv", cause="TimedOut"}
        values: 0+10x15
      - series: quorate_request_seconds_count{namespace="a", kind="PaxosStore", name="kv", operation="write"}
        values: 0+90x15
      - series: quorate_request_failures_total{namespace="a", kind="BftCluster", name="bft", cause="TimedOut"}
        values: 0+10x15
      - series: quorate_request_seconds_count{namespace="a", kind="BftCluster", name="bft", operation="write"}
        values: 0+0x15
      - series: quorate_request_failures_total{namespace="b", kind="PaxosStore", name="kv", cause="TimedOut"}
        values: 0+1x15
      - series: quorate_request_seconds_count{namespace="b", kind="PaxosStore", name="kv", operation="write"}
        values: 0+99x15
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateRequestsFailing", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1
          - labels: '{alertname="QuorateRequestsFailing", namespace="a", kind="BftCluster", name="bft"}'
            value: 1

  - name: certificates that were not renewed
    input_series:
      - *operator
      - series: quorate_certificate_expiry_timestamp_seconds{namespace="a", kind="PaxosStore", name="kv"}
        values: 1728000x20 # 20 days
      - series: quorate_certificate_expiry_timestamp_seconds{namespace="a", kind="FailureDetectorMesh", name="mesh"}
        values: 259200x20 # 3 days
      - series: quorate_certificate_expiry_timestamp_seconds{namespace="b", kind="PaxosStore", name="kv"}
        values: 10368000x20 # 120 days
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateCertificateExpiring", namespace="a", kind="PaxosStore", name="kv"}'
            value: 1
          - labels: '{alertname="QuorateCertificateExpiring", namespace="a", kind="FailureDetectorMesh", name="mesh"}'
            value: 1
          - labels: '{alertname="QuorateCertificateNearlyExpired", namespace="a", kind="FailureDetectorMesh", name="mesh"}'
            value: 1

  - name: a lossy link
    input_series:
      - *operator
      - series: quorate_link_loss_ratio{namespace="a", kind="PaxosStore", name="kv", pod="p0", peer="p1"}
        values: 0.3x20
      - series: quorate_link_loss_ratio{namespace="a", kind="PaxosStore", name="kv", pod="p0", peer="p2"}
        values: 0.02x20
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateLossyLink", namespace="a", kind="PaxosStore", name="kv", pod="p0", peer="p1"}'
            value: 1

  - name: the member that is cut off, but not those that it suspects
    input_series:
      - *operator
      - series: quorate_mesh_members{namespace="a", kind="FailureDetectorMesh", name="mesh", pod="p0"}
        values: 3x10
      - series: quorate_mesh_members{namespace="a", kind="FailureDetectorMesh", name="mesh", pod="p1"}
        values: 3x10
      - series: quorate_mesh_members{namespace="a", kind="FailureDetectorMesh", name="mesh", pod="p2"}
        values: 3x10
      - series: quorate_mesh_suspected{namespace="a", kind="FailureDetectorMesh", name="mesh", pod="p0", member="p2"}
        values: 1x10
      - series: quorate_mesh_suspected{namespace="a", kind="FailureDetectorMesh", name="mesh", pod="p1", member="p2"}
        values: 1x10
      - series: quorate_mesh_suspected{namespace="a", kind="FailureDetectorMesh", name="mesh", pod="p2", member="p0"}
        values: 1x10
      - series: quorate_mesh_suspected{namespace="a", kind="FailureDetectorMesh", name="mesh", pod="p2", member="p1"}
        values: 1x10
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateMeshMemberSuspected", namespace="a", kind="FailureDetectorMesh", name="mesh", member="p2"}'
            value: 1

  - name: a link that stays cut
    input_series:
      - *operator
      - series: quorate_mesh_link_cut{namespace="a", kind="FailureDetectorMesh", name="mesh", from="p0", to="p1"}
        values: 1x10
      - series: quorate_mesh_link_cut{namespace="a", kind="FailureDetectorMesh", name="mesh", from="p0", to="p2"}
        values: 1 1 stale
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateMeshLinkCut", namespace="a", kind="FailureDetectorMesh", name="mesh", from="p0", to="p1"}'
            value: 1

  - name: an operator that fails its scrapes, comes back, and vanishes
    input_series:
      - series: up{job="quorate-operator"}
        values: 1 0x8 1x4 stale
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateOperatorDown"}'
            value: 1
      - {eval_time: 12m, expr: *firing, exp_samples: []}
      - eval_time: 22m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateOperatorDown"}'
            value: 1

  - name: passes that keep failing, but not a burst
    input_series:
      - *operator
      - series: quorate_operator_failures_total{kind="PaxosStore", reason="IdentityMissing"}
        values: 0+30x20
      - series: quorate_operator_failures_total{kind="PaxosStore", reason="ApiError"}
        values: 0 40x19
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 18m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateOperatorFailing", kind="PaxosStore", reason="IdentityMissing"}'
            value: 1

  - name: slow passes
    input_series:
      - *operator
      - series: quorate_operator_pass_seconds_bucket{kind="PaxosStore", le="5"}
        values: 0+500x25
      - series: quorate_operator_pass_seconds_bucket{kind="PaxosStore", le="10"}
        values: 0+1000x25
      - series: quorate_operator_pass_seconds_bucket{kind="PaxosStore", le="+Inf"}
        values: 0+1000x25
      - series: quorate_operator_pass_seconds_bucket{kind="BftCluster", le="5"}
        values: 0+980x25
      - series: quorate_operator_pass_seconds_bucket{kind="BftCluster", le="10"}
        values: 0+1000x25
      - series: quorate_operator_pass_seconds_bucket{kind="BftCluster", le="+Inf"}
        values: 0+1000x25
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 18m
        expr: *firing
        exp_samples:
          - labels: '{alertname="QuorateOperatorSlow", kind="PaxosStore"}'
            value: 1
