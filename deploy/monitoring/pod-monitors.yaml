# Generated from charts/quorate by `make generate`. Do not edit.
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: quorate-operator
  namespace: "quorate-system"
  labels:
    app.kubernetes.io/instance: quorate
    app.kubernetes.io/name: quorate-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate-operator
      app.kubernetes.io/instance: "quorate"
  podMetricsEndpoints:
    - port: probe
      interval: 30s
      # A condition's `namespace` is that of its resource.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: quorate-operator}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: quorate-members
  namespace: "quorate-system"
  labels:
    app.kubernetes.io/instance: quorate
    app.kubernetes.io/name: quorate-operator
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: quorate-operator
  podMetricsEndpoints:
    - port: probe
      interval: 30s
      relabelings:
        - {action: replace, targetLabel: job, replacement: quorate-members}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
          targetLabel: name
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: role
        # A pod has its kind in lower case. These spell it as the operator's metrics do.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          regex: paxosstore
          targetLabel: kind
          replacement: PaxosStore
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          regex: bftcluster
          targetLabel: kind
          replacement: BftCluster
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          regex: replicatedreservationservice
          targetLabel: kind
          replacement: ReplicatedReservationService
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          regex: failuredetectormesh
          targetLabel: kind
          replacement: FailureDetectorMesh
      # quorate_request_seconds has a `kind` of its own, read or write, which the above displaces.
      metricRelabelings:
        - {action: replace, sourceLabels: [exported_kind], targetLabel: operation}
        - {action: labeldrop, regex: exported_kind}
