apiVersion: v2
name: quorate
description: Runs self-healing replicated services on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
