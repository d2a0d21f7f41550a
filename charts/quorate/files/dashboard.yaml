# The dashboard, which templates/dashboard.yaml turns into Grafana's JSON. A panel is a time series
# of one query. Whatever is under `grafana` goes into the JSON as it is.
grafana:
  uid: quorate
  title: Quorate
  tags: [quorate]
  schemaVersion: 39
  graphTooltip: 1
  refresh: 30s
  time: {from: now-3h, to: now}

# From the members, so that the dashboard works while the operator is down.
variables:
  - name: namespace
    query: label_values(up{job="quorate-members"}, namespace)
  - name: kind
    query: label_values(up{job="quorate-members", namespace="$namespace"}, kind)
  - name: name
    query: label_values(up{job="quorate-members", namespace="$namespace", kind="$kind"}, name)

rows:
  - title: Health
    panels:
      - title: Conditions
        expr: max by (condition) (quorate_operator_condition{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{condition}}"
        grafana:
          type: state-timeline
          options: {legend: {showLegend: false}}
          fieldConfig:
            defaults:
              mappings:
                - type: value
                  options: {"0": {text: Not true, color: red}, "1": {text: "True", color: green}}
      - title: Members that answer a scrape
        expr: sum by (role) (up{job="quorate-members", namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{role}}"
      - title: Time left on certificates
        expr: min by (role) (quorate_certificate_expiry_timestamp_seconds{namespace="$namespace", kind="$kind", name="$name"}) - time()
        legend: "{{role}}"
        unit: s
  - title: Clients
    panels:
      - title: Requests answered
        expr: sum by (operation) (rate(quorate_request_seconds_count{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval]))
        legend: "{{operation}}"
        unit: reqps
      - title: Latency, 99th percentile
        expr: histogram_quantile(0.99, sum by (operation, le) (rate(quorate_request_seconds_bucket{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval])))
        legend: "{{operation}}"
        unit: s
      - title: Requests failed
        expr: sum by (cause) (rate(quorate_request_failures_total{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval]))
        legend: "{{cause}}"
        unit: reqps
  - title: Replication
    panels:
      - title: Leader
        expr: quorate_is_leader{namespace="$namespace", kind="$kind", name="$name"} == 1
        legend: "{{pod}}"
      - title: Leader changes in 15 minutes
        expr: max by (role) (increase(quorate_leader_changes_total{namespace="$namespace", kind="$kind", name="$name"}[15m]))
        legend: "{{role}}"
      - title: Slots applied
        expr: deriv(quorate_applied_index{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval])
        legend: "{{pod}}"
        unit: ops
      - title: Wrong replies in a row
        expr: max by (replica) (quorate_replica_strikes{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{replica}}"
      - title: Batches in a row with no reply
        expr: max by (replica) (quorate_replica_silences{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{replica}}"
      - title: Damage found
        expr: quorate_damaged{namespace="$namespace", kind="$kind", name="$name"}
        legend: "{{pod}}"
  - title: Storage
    panels:
      - title: Quota used
        expr: max by (role) (quorate_used_bytes{namespace="$namespace", kind="$kind", name="$name"} / quorate_quota_bytes{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{role}}"
        unit: percentunit
      - title: Log sync, 99th percentile
        expr: histogram_quantile(0.99, sum by (pod, le) (rate(quorate_log_sync_seconds_bucket{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval])))
        legend: "{{pod}}"
        unit: s
      - title: Log written
        expr: rate(quorate_log_bytes_total{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval])
        legend: "{{pod}}"
        unit: Bps
  - title: Network
    panels:
      - title: Heartbeat delay, worst ten
        expr: topk(10, quorate_link_delay_seconds{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{peer}} to {{pod}}"
        unit: s
      - title: Heartbeat loss, worst ten
        expr: topk(10, quorate_link_loss_ratio{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{peer}} to {{pod}}"
        unit: percentunit
      - title: Messages dropped
        expr: rate(quorate_peer_messages_dropped_total{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval])
        legend: "{{pod}}"
        unit: ops
  - title: Mesh
    panels:
      - title: Members that suspect each member
        expr: count by (member) (quorate_mesh_suspected{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{member}}"
      - title: Cut links
        expr: max by (from, to) (quorate_mesh_link_cut{namespace="$namespace", kind="$kind", name="$name"})
        legend: "{{from}} to {{to}}"
      - title: Datagrams refused
        expr: sum by (reason) (rate(quorate_mesh_datagrams_dropped_total{namespace="$namespace", kind="$kind", name="$name"}[$__rate_interval]))
        legend: "{{reason}}"
        unit: ops
  - title: Operator, for all resources
    panels:
      - title: Resources that are not Ready
        expr: max by (namespace, kind, name) (quorate_operator_condition{condition="Ready"}) == bool 0 > 0
        legend: "{{kind}} {{namespace}}/{{name}}"
      - title: Steps since the operator started
        expr: sum by (kind, reason) (quorate_operator_actions_total)
        legend: "{{kind}} {{reason}}"
      - title: Failed passes
        expr: sum by (kind, reason) (rate(quorate_operator_failures_total[$__rate_interval]))
        legend: "{{kind}} {{reason}}"
        unit: ops
      - title: Time of a pass, 90th percentile
        expr: histogram_quantile(0.9, sum by (kind, le) (rate(quorate_operator_pass_seconds_bucket[$__rate_interval])))
        legend: "{{kind}}"
        unit: s
      - title: Writes to the API server
        expr: sum by (object) (rate(quorate_operator_api_writes_total[$__rate_interval]))
        legend: "{{object}}"
        unit: ops
