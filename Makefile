SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.PHONY: help demo test test-locally test-on-kind lint image bench soak generate build crdgen tools deploy

IMAGE_REPOSITORY ?= localhost/quorate
IMAGE_TAG ?= dev
ROUNDS ?= 5
IMAGE := $(IMAGE_REPOSITORY):$(IMAGE_TAG)

# One setting for every build, so that dependencies compile once. The binaries are static, to run
# in an empty image; naming the target keeps that flag away from build scripts and macros.
TRIPLE := $(shell rustc -vV | sed -n 's/^host: //p')
export CARGO_BUILD_TARGET := $(TRIPLE)
export CARGO_TARGET_$(shell tr a-z- A-Z_ <<<$(TRIPLE))_RUSTFLAGS := -C target-feature=+crt-static
# These would replace the flag above instead of adding to it.
unexport RUSTFLAGS CARGO_ENCODED_RUSTFLAGS
CARGO_FLAGS := --release --workspace --locked
BINARIES := $(or $(CARGO_TARGET_DIR),target)/$(TRIPLE)/release

export PATH := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/quorate/bin:$(PATH)
# Nothing here can reach any other cluster.
override export KUBECONFIG := $(CURDIR)/target/kind/kubeconfig
unexport HELM_KUBECONTEXT HELM_KUBEAPISERVER QUORATE_KUBECONFIG

BENCH := cargo build $(CARGO_FLAGS) --bin quorate-bench \
  --config profile.release.package.quorate-e2e.opt-level=3 \
  --config profile.release.package.quorate-e2e.debug-assertions=false && $(BINARIES)/quorate-bench
SCRIPTS = $(shell grep -rlE '^#!.*\b(ba)?sh$$' .ci deploy e2e)
ASSETS := cli/src/dashboard/live.js cli/src/pages/style.css
DENO := DENO_NO_UPDATE_CHECK=1 e2e/suites/python.sh -m deno
PYTEST := e2e/suites/python.sh -B -m pytest -q -p no:cacheprovider

help:
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 10

demo: deploy ## Run the four examples on a local kind cluster, break each, and watch it heal
	@PATH=$(abspath $(BINARIES)):$$PATH e2e/demo.sh

# Most tests wait far more than they compute, so the two halves run side by side.
test: deploy ## Run every test: units, the simulator, local processes, a browser and kind
	cargo test $(CARGO_FLAGS) --no-run
	$(MAKE) --jobs=2 --output-sync=target test-locally test-on-kind

test-locally:
	cargo test $(CARGO_FLAGS)
	PATH=$(abspath $(BINARIES)):$$PATH $(PYTEST) e2e/browser

test-on-kind:
	cargo test $(CARGO_FLAGS) --test kind
	PATH=$(abspath $(BINARIES)):$$PATH $(PYTEST) e2e/monitoring/test_exports.py

lint: crdgen ## Check formatting, clippy, scripts, the chart, the alerts and the generated files
	e2e/tools.sh helm promtool shellcheck >/dev/null
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	@# "All targets" leaves out the tests that need a cluster.
	cargo clippy $(CARGO_FLAGS) --test '*' -- -D warnings
	shellcheck $(SCRIPTS)
	e2e/suites/python.sh -m ruff check --no-cache --extend-select ANN,I e2e
	e2e/suites/python.sh -m ruff format --no-cache --check --line-length 100 e2e
	$(DENO) fmt --check --line-width 100 $(ASSETS)
	$(DENO) lint $(filter %.js,$(ASSETS))
	$(DENO) check $(filter %.js,$(ASSETS))
	helm lint --strict --quiet charts/quorate
	promtool check rules --lint-fatal charts/quorate/files/rules.yaml
	promtool test rules e2e/monitoring/alerts.yaml
	$(PYTEST) e2e/monitoring --ignore e2e/monitoring/test_exports.py
	deploy/generate.sh $(BINARIES)/quorate-crdgen --check

image: build ## Build the image localhost/quorate:dev
	install -pD -t target/image $(addprefix $(BINARIES)/,quorate quorate-node quorate-operator)
	docker build -q -f deploy/Dockerfile -t $(IMAGE) .

# The comparisons come first, since even an idle cluster takes CPU.
bench: tools build ## Measure against etcd and Serf, and time start-up and repairs on kind
	$(BENCH) --rounds $(ROUNDS) throughput tls latency large-clusters growth features failover \
	  stability memory repairs drift overload bft reservations ring per-key loss mesh planned backups
	$(MAKE) deploy
	$(BENCH) --rounds $(ROUNDS) kind dead-node operator

soak: deploy ## Run long experiments and fault tests, locally, on kind and in the simulator
	cargo test $(CARGO_FLAGS) --test soak
	$(BINARIES)/quorate-sim --seeds 4000
	$(BINARIES)/quorate-sim --seeds 4000 --protocol ring-broadcast
	$(BINARIES)/quorate-sim --seeds 4000 --protocol per-key
	$(BINARIES)/quorate-sim --seeds 600 --protocol pbft

generate: crdgen ## Rewrite the CRDs, the plain install manifest and deploy/monitoring
	e2e/tools.sh helm >/dev/null
	deploy/generate.sh $(BINARIES)/quorate-crdgen

build:
	cargo build $(CARGO_FLAGS)

crdgen:
	cargo build $(CARGO_FLAGS) --bin quorate-crdgen

tools:
	e2e/tools.sh >/dev/null

# The tag stays the same from build to build, so it is the annotation that restarts the operator.
deploy: tools image
	e2e/kind/cluster.sh up
	e2e/kind/cluster.sh load $(IMAGE)
	helm upgrade --install quorate charts/quorate -n quorate-system --create-namespace --hide-notes \
	  --set-string image.repository=$(IMAGE_REPOSITORY),image.tag=$(IMAGE_TAG) \
	  --set-string podAnnotations.image-id="$$(docker image inspect -f '{{.Id}}' $(IMAGE))"
	kubectl -n quorate-system rollout status deployment/quorate-operator --timeout 3m
