"""Labels a pod's metrics as Prometheus would, under the chart's PodMonitors."""

import re

import chart
from prometheus_client.parser import text_string_to_metric_families
from queries import Labels


def relabel(labels: Labels, steps: list[chart.Object]) -> Labels:
    for step in steps:
        regex = re.compile(step.get("regex", "(.*)"))
        if step["action"] == "labeldrop":
            labels = {name: value for name, value in labels.items() if not regex.fullmatch(name)}
            continue
        assert step["action"] == "replace", step
        source = ";".join(labels.get(name, "") for name in step.get("sourceLabels", []))
        if found := regex.fullmatch(source):
            value = found.expand(step.get("replacement", "$1").replace("$", "\\"))
            labels = labels | {step["targetLabel"]: value}
    return {name: value for name, value in labels.items() if value}


def endpoint_for(pod: chart.Object) -> chart.Object:
    ports = {port["name"] for it in pod["spec"]["containers"] for port in it["ports"]}
    endpoints = [
        endpoint
        for spec in (monitor["spec"] for monitor in chart.objects("PodMonitor"))
        if spec["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        if spec.get("namespaceSelector", {}).get("any")
        or pod["metadata"]["namespace"] == chart.NAMESPACE
        for endpoint in spec["podMetricsEndpoints"]
        if endpoint["port"] in ports
    ]
    assert len(endpoints) == 1, f"{len(endpoints)} PodMonitors scrape {pod['metadata']['name']}"
    return endpoints[0]


def ingest(pod: chart.Object, text: str) -> list[Labels]:
    endpoint, metadata = endpoint_for(pod), pod["metadata"]
    discovered = {
        "__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", name): value
        for name, value in metadata["labels"].items()
    }
    discovered |= {"namespace": metadata["namespace"], "pod": metadata["name"]}
    target = relabel(discovered, endpoint["relabelings"])
    target = {name: value for name, value in target.items() if not name.startswith("__")}

    series = [target | {"__name__": "up"}]
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = target | {"__name__": sample.name}
            for name, value in sample.labels.items():
                gives_way = name in target and not endpoint.get("honorLabels")
                labels[f"exported_{name}" if gives_way else name] = value
            series.append(relabel(labels, endpoint.get("metricRelabelings", [])))
    return series
