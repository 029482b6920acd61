package provision

import (
	"os"
	"slices"
	"testing"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// A file makes its disks, schedules and account as resources of their own, and adoption states them another way.
func TestImportedVMDiffersOnlyWhereItsFileDoes(t *testing.T) {
	inWorld(t, func(w *world) {
		made := parsed(string(must(os.ReadFile("../examples/vm.yaml"))), "instance.disks[0].initializeParams.sourceImage", "projects/demo-project/global/images/app-v1",
			"instance.disks[0].initializeParams.diskSizeGb", "10", "iam", `{"roles/compute.osLogin": ["group:ops@example.com"]}`)
		w.apply(made)
		w.ok(w.release(w.planID(made)))
		file, _ := plan.Resolve(edited(made, "iam", ""), nil)
		link := file.Key().VM()
		found := must(w.Compare(w.ctx, owner, file, link))
		w.want(len(found.Changes) == 0, "the same VM differs in %v", found.Changes)
		left := slices.DeleteFunc(found.Warnings, func(f plan.Finding) bool { return f.Rule != "adopt.named" })
		w.want(len(left) == 3, "two policies and an account stay Terraform's, not %v", left)

		planID := must(w.AdoptImported(w.ctx, owner, edited(file, "disks[0].sizeGb", "200"), link, true))
		steps := must(w.Preview(w.ctx, owner, request.Apply{Change: request.Change{PlanID: planID}})).Steps
		w.want(len(steps) == 1 && steps[0].Call.Verb == job.Resize, "a larger disk takes %v", steps)
	})
}

func TestImportedPoolShowsASwitchThatIsOffInTheCloud(t *testing.T) {
	inWorld(t, func(w *world) {
		made := parsed(string(must(os.ReadFile("../examples/nodepool.yaml"))), "nodePool.management", "{autoRepair: true, autoUpgrade: false}")
		w.apply(made)
		w.ok(w.release(w.planID(made)))
		link := made.Key().Pool()
		file := must(w.Preview(w.ctx, owner, request.Adopt{Link: link})).Adoption.Stated
		file = edited(file, "nodePool.management.autoUpgrade", "true", "nodePool.initialNodeCount", "4", "serviceAccount.accountId", "batch-nodes")
		changes := must(w.Compare(w.ctx, owner, file, link)).Changes
		w.want(len(changes) == 1 && changes[0].Field == "nodePool.management.autoUpgrade", "it differs in %v", changes)
	})
}
