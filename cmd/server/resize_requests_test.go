package main

import (
	"testing"

	"drover/internal/sandbox"
	"drover/web/webtest"
)

func TestVMsAreRequestedWatchedAndCancelled(t *testing.T) {
	t.Parallel()
	s, sh := connected(t, "train.yaml", webtest.Plan("train", "app-v1", "instance.machineType", "g2-standard-4", "group.targetSize", "0", "healthCheck", "",
		"instance.scheduling", "{provisioningModel: FLEX_START, instanceTerminationAction: DELETE, maxRunDuration: {seconds: 7200}}",
		"group.instanceLifecyclePolicy.defaultActionOnFailure", "DO_NOTHING"))
	if err := s.Cloud.Inject(sandbox.StockOut("us-central1-a", "g2")); err != nil {
		t.Fatal(err)
	}
	sh.run(t, "apply train.yaml", exitOK)
	sh.run(t, "request-vms train", exitUsage, "--count")
	sh.run(t, "request-vms train --count 2 --run-for soon", exitFailed, "such as 90m or 4h")
	sh.run(t, "request-vms train --count 2 --run-for 12h", exitOK, "drover-1")
	sh.run(t, "status train", exitOK, "Resize request drover-1, 2 VMs for 12h: ACCEPTED", "g2-standard-4")
	sh.run(t, "cancel-request train --request other", exitFailed, "no resize request named")
	sh.run(t, "cancel-request train --request drover-1", exitOK)
	sh.run(t, "status train", exitOK, "CANCELLED")
}

func TestApplyOffersToMoveANamesake(t *testing.T) {
	t.Parallel()
	_, sh := connected(t, "a.yaml", webtest.Plan("web", "app-v1"), "b.yaml", webtest.Plan("web", "app-v1", "location", "us-central1-b"))
	sh.run(t, "apply a.yaml", exitOK)
	sh.run(t, "apply b.yaml --dry-run", exitOK, "stays as it is", "fix: Move it instead, with replaces: us-central1-a/web")
}
