package pool

import (
	"fmt"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/provision/steps"
)

func cancelUpgrade(b *steps.Builder, pool *fleet.Pool) {
	b.Title = "Cancel the upgrade of " + pool.Link.Label()
	upgrade := pool.Upgrade()
	if upgrade == nil || !upgrade.Cancellable {
		b.Refuse("action.no-upgrade", "", "GKE is not upgrading this pool's nodes, or is cancelling that already.")
		return
	}
	b.Add(job.Step{Title: b.Title, Call: &job.Call{Verb: job.CancelOperation, Target: pool.Link, Params: job.Params{Operation: upgrade.Link.Name}},
		Reason: fmt.Sprintf("GKE finishes the nodes that it has begun, and begins no more. It has done %d of %d, which stay upgraded unless you roll back.",
			upgrade.NodesDone, upgrade.Nodes)})
}

func rollBackUpgrade(b *steps.Builder, pool *fleet.Pool) {
	b.Title = "Roll back the upgrade of " + pool.Link.Label()
	upgrade := pool.Upgrade()
	switch {
	case upgrade != nil && !upgrade.Done:
		b.Refuse("action.upgrading", "", "The upgrade is still going on. GKE rolls back only one that was cancelled or has failed.")
	case upgrade == nil || upgrade.Err == nil:
		b.Refuse("action.no-upgrade", "", "GKE rolls back only an upgrade that was cancelled or has failed. To undo one that has finished, apply the earlier settings.")
	default:
		b.Add(job.Step{Title: b.Title, Call: &job.Call{Verb: job.RollBackUpgrade, Target: pool.Link},
			Reason: "GKE makes the upgraded nodes anew with the settings from before. Their pods are evicted, and what they keep on their own disks is lost."})
	}
}
