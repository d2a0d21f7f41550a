# Tells Argo CD how healthy Quorate's resources are. It is a patch for Argo CD's own ConfigMap:
#
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
data:
  resource.customizations.health.quorate.dev_PaxosStore: &health |
    -- What every start or rolling change goes through. To call one Degraded would fail its sync.
    local passing = {
      AwaitingBackup = true, AwaitingDeletion = true, Founding = true, MembersUnhealthy = true,
      NoFrontEnd = true, NoGateway = true, NoLeader = true, NotCompared = true, PodsNotReady = true,
      Scaling = true, Starting = true, TooFewReplicas = true, Updating = true, VolumesGrowing = true,
    }
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        local status = "Degraded"
        if condition.status == "True" then
          status = "Healthy"
        elseif condition.reason == "Paused" or condition.reason == "Hibernated" then
          status = "Suspended"
        elseif passing[condition.reason] then
          status = "Progressing"
        end
        return {status = status, message = condition.reason .. ": " .. condition.message}
      end
    end
    return {status = "Progressing", message = "The operator has yet to see this spec"}
  resource.customizations.health.quorate.dev_BftCluster: *health
  resource.customizations.health.quorate.dev_ReplicatedReservationService: *health
  resource.customizations.health.quorate.dev_FailureDetectorMesh: *health
