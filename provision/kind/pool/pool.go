// Package pool is the kind of plan that makes a node pool in a GKE cluster.
package pool

import (
	"cmp"
	"context"
	"encoding/json"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/terraform"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Kind implements kind.Kind.
type Kind struct{ kind.Base }

// builder decides on a pool's steps.
type builder struct {
	*steps.Builder
	// UpgradeUnfinished is set while the pool's last upgrade is running, or was cancelled or failed. The pool may then
	// show settings that some of its nodes lack.
	UpgradeUnfinished bool
	// Sizes has the number of nodes in each of the pool's zones.
	Sizes []int32
}

func newBuilder(in steps.Input) *builder {
	b := &builder{Builder: steps.NewBuilder(in)}
	b.Role, b.RolePurpose = "roles/container.defaultNodeServiceAccount", "To give it the one that nodes need to send logs and metrics"
	return b
}

// Apply implements kind.Kind.
func (k Kind) Apply(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b := newBuilder(in)
	if err := r.Observe(ctx, b.Builder, b.Subject, b.successor()); err != nil {
		return nil, err
	}
	if b.Owns(b.Subject) {
		live, err := r.Fleet.ReadPool(ctx, b.Subject)
		if err != nil {
			return nil, err
		}
		b.UpgradeUnfinished, b.Sizes = unfinished(live.Upgrade()), live.Sizes()
	}
	r.NoteDrift(ctx, k, b.Builder)
	b.apply()
	return b.Preview(), nil
}

// Destroy implements kind.Kind.
func (Kind) Destroy(ctx context.Context, r *kind.Reader, in steps.Input) (*job.Preview, error) {
	b, last := newBuilder(in), 0
	if err := r.Observe(ctx, b.Builder); err != nil {
		return nil, err
	}
	for _, line := range in.Ledger.In(plan.NodePools) {
		last = b.removePool(line, last)
	}
	b.DestroySupport(last)
	return b.Preview(), nil
}

// Read implements kind.Kind.
func (Kind) Read(ctx context.Context, r *kind.Reader, link plan.Link) (fleet.Resource, error) {
	return r.Fleet.ReadPool(ctx, link)
}

// Actions implements kind.Kind.
func (Kind) Actions() []job.ActionVerb {
	return []job.ActionVerb{job.CancelNodeUpgrade, job.RollBackNodeUpgrade}
}

// Act implements kind.Kind.
func (Kind) Act(_ context.Context, _ *kind.Reader, resource fleet.Resource, _ steps.Input, action kind.Action) (*job.Preview, error) {
	pool := resource.(*fleet.Pool)
	b := steps.NewBuilder(steps.Input{Plan: steps.PlanFor(plan.KeyOf(pool.Link))})
	if action.Verb == job.CancelNodeUpgrade {
		cancelUpgrade(b, pool)
	} else {
		rollBackUpgrade(b, pool)
	}
	return b.Preview(), nil
}

// Adopt implements kind.Kind.
func (Kind) Adopt(_ context.Context, _ *kind.Reader, resource fleet.Resource, _ kind.AdoptOptions) (*kind.Adoption, error) {
	pool := resource.(*fleet.Pool)
	if pool.Automatic() {
		return &kind.Adoption{Obstacle: "GKE makes and deletes this pool by itself."}, nil
	}
	if upgrade := pool.Upgrade(); upgrade != nil && !upgrade.Done || pool.GetStatus() == containerpb.NodePool_PROVISIONING {
		return &kind.Adoption{Obstacle: "GKE is at work on the pool's nodes, so its settings and size may not be theirs. Wait until it has finished."}, nil
	}
	stated, notes := planOf(pool)
	return &kind.Adoption{Plan: stated, Notes: notes, Terraform: steps.IgnoreChanges("google_container_node_pool", "all"),
		Ledger: func(resolved *plan.Plan) job.Ledger {
			b := newBuilder(steps.Input{Plan: resolved})
			_, identity := pool.Identify()
			b.Adopt(pool.Link, identity.ID, b.poolBody())
			return b.Ledger
		}}, nil
}

// Intended implements kind.Kind.
func (Kind) Intended(in steps.Input) job.Ledger {
	b := newBuilder(in)
	b.Intend(b.Subject, b.poolBody())
	return b.Ledger
}

// Latest implements kind.Kind.
func (Kind) Latest(ctx context.Context, r *kind.Reader, link plan.Link) fleet.Resource {
	if status := r.Fleet.PoolStatus(ctx, link); status.Err == nil {
		return status.Value
	}
	return nil
}

// Compare implements kind.Kind.
func (Kind) Compare(_ context.Context, _ *kind.Reader, resource fleet.Resource, in steps.Input) (kind.Comparison, error) {
	pool := resource.(*fleet.Pool)
	comparison := kind.Comparison{Drift: driftOf(in, pool)}
	if unfinished(pool.Upgrade()) {
		comparison.Behind = "GKE has not finished its last upgrade of the nodes, so some of them may lack the pool's settings."
	}
	if left := in.Ledger.Leftovers(pool.Link); len(left) > 0 {
		comparison.NoteLeftover(left[0].Link)
	}
	return comparison, nil
}

func unfinished(upgrade *gcp.ClusterOperation) bool {
	return upgrade != nil && (!upgrade.Done || upgrade.Err != nil)
}

// CompareAfresh implements kind.Kind.
func (k Kind) CompareAfresh(ctx context.Context, r *kind.Reader, link plan.Link, in steps.Input) (kind.Comparison, error) {
	return r.CompareAfresh(ctx, k, link, in)
}

// Restate implements kind.Kind.
func (k Kind) Restate(ctx context.Context, r *kind.Reader, adopted, imported *plan.Plan) (*plan.Plan, plan.Findings, error) {
	resolved, _ := plan.Resolve(imported, nil) // which names the account that it makes
	p, notes, err := k.Base.Restate(ctx, r, adopted, resolved)
	if p.NodePool.GetConfig() != nil {
		takeFilled(p, adopted)
		passOverGKEs(p, adopted)
	}
	return p, notes, err
}

// Simplify implements kind.Kind. A switch that is left out is off, and only a whole section that is left out has defaults.
func (Kind) Simplify(p *plan.Plan) {
	if pool := p.NodePool; pool.GetConfig() != nil {
		pool.Management = cmp.Or(pool.Management, usualManagement())
		pool.Config.ShieldedInstanceConfig = cmp.Or(pool.Config.ShieldedInstanceConfig, &containerpb.ShieldedInstanceConfig{EnableIntegrityMonitoring: true})
	}
}

// Standing implements kind.Kind.
func (Kind) Standing(in steps.Input) terraform.Standing {
	return terraform.Standing{Subject: in.Ledger.Subject(in.Plan.Key())}
}

// Fit implements kind.Sender.
func (Kind) Fit(call *job.Call, target proto.Message, _ json.RawMessage) bool {
	return fitPool(call, target.(*containerpb.NodePool))
}
